#pragma once

#include "functions/axes.hpp"

namespace tandem {

/// Indices into an axis, checked, made positive, and multiplied by a stride.
Tensor offsets_of(const Tensor& indices, int64_t length, int64_t stride);

/// Puts values into x seen as a matrix with rows of `width`. The rows are i64, and in range.
Tensor put_rows(const Tensor& x, const Tensor& rows, const Tensor& values, int64_t width,
                Accumulate how);

/// The i64 positions of the true elements of a bool tensor, counted in row-major order.
Tensor positions_of(const Tensor& mask);

}  // namespace tandem
