// What passes and kernels need to know of weights before they reorder the arithmetic on them.
#pragma once

#include <span>

#include "types.hpp"

namespace tandem {

struct Magnitudes {
    float largest = 0;  ///< Among the finite values.
    bool all_finite = true;
    bool fit_bf16 = true;  ///< bf16 holds each value exactly.
};

struct FilterTraits {
    /// Some filter is whole numbers of 1/256, as one that is made by hand is. Its sums can be
    /// exact, and a model may count on that.
    bool has_exact_filter = false;
    /// Over a third of the weights are zero, as they are if they are masked or pruned.
    bool is_sparse = false;
};

/// Of f32 values, at any alignment.
Magnitudes magnitudes_of(std::span<const std::byte> bytes);

/// Of floats with a filter for each index of their first axis.
FilterTraits filter_traits_of(const TensorType& type, std::span<const std::byte> bytes);

}  // namespace tandem
