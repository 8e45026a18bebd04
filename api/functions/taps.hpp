// Interpolation as lists of positions and weights.
#pragma once

#include "functions/axes.hpp"

namespace tandem {

/// For each point, some positions and their weights. The last axis of both is the taps.
struct Taps {
    Tensor positions;  ///< i64
    Tensor weights;
};

/// The two neighbours of each coordinate.
Taps linear_taps(const Tensor& coordinates);

/// Gives no weight to the taps outside an axis.
Taps within(const Taps& taps, int64_t length);

/// Every pair of a tap of `outer` and one of `inner`, as positions in their flattened axes.
Taps crossed(const Taps& outer, const Taps& inner, int64_t inner_length);

/// Weighted sums of the slices of an axis, whose place the points take in row-major order.
Tensor resample(const Tensor& x, const Taps& taps, int axis);

/// [batch, channels, ...] as a matrix with a row for each pixel.
Tensor pixels_of(const Tensor& images);

/// The type that an interpolation of a DType works in.
inline DType real_for(DType dtype) {
    return dtype == DType::f64 || (is_integer(dtype) && size_of(dtype) > 2) ? DType::f64
                                                                            : DType::f32;
}

/// Interpolated values as a DType.
inline Tensor rounded_to(const Tensor& x, DType dtype) {
    return as(is_float(dtype) ? x : round(x), dtype);
}

}  // namespace tandem
