#pragma once

#include "functions/axes.hpp"

namespace tandem {

/// Gives `product` matrices, and takes the axes that were added to vectors out of its result.
template <class Product>
Tensor with_vectors(const Tensor& a, const Tensor& b, Product product) {
    const bool row = a.shape().rank() == 1;
    const bool column = b.shape().rank() == 1;
    Tensor result = product(row ? with_axis(a, 0) : a, column ? with_axis(b, 1) : b);
    if (!row && !column) {
        return result;
    }
    AxisSet added;
    added[result.shape().rank() - 2] = row;
    added[result.shape().rank() - 1] = column;
    return reshape(result, without_axes(result.shape(), added));
}

}  // namespace tandem
