// Sliding windows as lists of positions, for the cases that no kernel has.
#pragma once

#include "functions/axes.hpp"

namespace tandem {

struct Windows {
    /// Windows over images with these spatial extents.
    Windows(const Device& device, const Shape& extents, const PoolOptions& options);

    /// From [batch, channels, ...], the cells of each window as [batch, channels, windows, taps].
    Tensor cells_of(const Tensor& images, Scalar padding) const;

    /// [batch, channels, windows] as images.
    Tensor as_images(const Tensor& results) const;

    Shape outputs;     ///< The windows along each axis.
    Tensor positions;  ///< i64 [windows, taps] in a flat image. Padding is one past its end.
    Tensor cells;      ///< i64 [windows]: how many an average divides by.
};

/// Weights [outputs, inputs / groups, taps...] times [batch, inputs, taps, positions].
Tensor grouped_product(const Tensor& weights, const Tensor& patches, int64_t groups);

/// Adds one value for each channel, if there are any.
Tensor with_bias(const Tensor& images, const std::optional<Tensor>& bias);

/// Whether the backends slide windows over such an input themselves.
inline bool has_kernel(const Tensor& x) {
    return x.shape().rank() < 3 || (x.shape().rank() <= 4 && x.dtype() != DType::f64);
}

}  // namespace tandem
