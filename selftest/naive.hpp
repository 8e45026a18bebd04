// The operators as plain loops over their definitions, in extended precision.
#pragma once

#include "array.hpp"

namespace tandem::test::naive {

Shape broadcast_shape(const Shape& a, const Shape& b);

Array map(const Array& x, const std::function<Real(Real)>& formula);
Array zip(const Array& a, const Array& b, const std::function<Real(Real, Real)>& formula);

/// An integer, reduced to a type's range as its arithmetic wraps.
Real wrap(__int128 value, DType dtype);
Real convert(Real value, DType from, DType to);

Array matmul(const Array& a, const Array& b);

/// These take channels-first images, with every attribute list given and no automatic padding.
Array conv(const Array& x, const Array& weights, const Array& bias, const ConvOptions& options);
Array pool(const Array& x, const PoolOptions& options, bool average);

/// Applies `summary` to the values along some axes, which are kept with an extent of 1.
Array reduce(const Array& x, const Axes& axes,
             const std::function<Real(const std::vector<Real>&)>& summary);
Array softmax(const Array& x, int axis, bool log);

Array transpose(const Array& x, const Axes& axes);
Array concat(const std::vector<Array>& parts, int axis);
Array pad(const Array& x, const Index& pads, PadMode mode, Real value);

/// Output index i on an axis is input index `starts[axis] + i * steps[axis]`.
Array strided(const Array& x, const Index& starts, const Index& steps, const Shape& shape);

Real greatest(Real a, Real b);
Real least(Real a, Real b);

}  // namespace tandem::test::naive
