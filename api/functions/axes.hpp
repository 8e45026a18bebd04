// Helpers for the functions that compose operators.
#pragma once

#include <bitset>

#include "dispatch.hpp"

namespace tandem {

using AxisSet = std::bitset<Shape::max_rank>;
using Integers = std::vector<int64_t>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// The axes as a set. Throws if one is out of range or named twice.
AxisSet axis_set(const Axes& axes, int rank);

/// The shape with those axes left out.
Shape without_axes(const Shape& shape, AxisSet axes);

/// The shape of the axes from `first` on.
Shape axes_from(const Shape& shape, int first);

/// The axes [first, last).
Axes axis_range(int first, int last);

/// A list as an i64 tensor.
Tensor tensor_of(const Device& device, const Integers& values);

/// 0, step, 2 step, ... as i64.
Tensor iota(const Device& device, int64_t count, int64_t step = 1);

/// Each element's column minus its row, as i64, for a matrix of a shape's last two axes.
Tensor diagonal_numbers(const Device& device, const Shape& shape);

/// The values of a tensor of integers, which a traced one has to be run for.
Integers integers_of(const Tensor& x);

/// Turns a number into a tensor like the other operand. An error starts with the name.
std::array<Tensor, 2> tensors_of(const char* name, const Operand& a, const Operand& b);

/// A cast that does not copy a tensor that has the type.
Tensor as(const Tensor& x, DType dtype);

inline Tensor widened(const Tensor& x) { return as(x, widened(x.dtype())); }

inline Tensor flattened(const Tensor& x) { return reshape(x, {x.shape().count()}); }

/// The same elements with the axes from `first` on as one.
inline Tensor flattened_from(const Tensor& x, int first) {
    const Shape& shape = x.shape();
    return reshape(x, joined({axes_between(shape, 0, first), {axes_from(shape, first).count()}}));
}

/// A vector, shaped to broadcast along one axis of a tensor of some rank.
Tensor along(const Tensor& vector, int axis, int rank);

/// The same elements with an axis of extent 1 at a position in the result, which may count from the
/// end.
Tensor with_axis(const Tensor& x, int axis);

/// Indices [start, stop) of an axis.
inline Tensor part(const Tensor& x, int axis, int64_t start, int64_t stop) {
    return slice(x, {{axis, start, stop}});
}

/// One index of an axis, which is dropped.
Tensor element(const Tensor& x, int axis, int64_t index);

inline Tensor reversed(const Tensor& x, int axis) { return slice(x, {{.axis = axis, .step = -1}}); }

/// Moves one axis, and keeps the others in order. Both positions may count from the end.
Tensor move_axis(const Tensor& x, int from, int to);

/// Joins tensors along a new axis.
Tensor stack(std::vector<Tensor> tensors, int axis);

/// Repeats each index of an axis.
Tensor repeat(const Tensor& x, int axis, int64_t times);

/// A mean that keeps its axes, and is corrected so that the mean of equal values is that value.
Tensor refined_mean(const Tensor& x, const Axes& axes);

/// Pads one axis with a value, or crops it.
Tensor pad_axis(const Tensor& x, int axis, int64_t before, int64_t after, Scalar value = 0);

/// `pad` with a tensor for the value.
Tensor pad_with(const Tensor& x, const Integers& pads, PadMode mode, const Tensor& value);

/// `take` and `take_along_axis` for i64 indices that are known to be in range.
inline Tensor pick(const Tensor& x, const Tensor& indices, int axis) {
    return dispatch(Gather{axis, false, false}, {x, indices});
}
inline Tensor pick_each(const Tensor& x, const Tensor& indices, int axis) {
    return dispatch(Gather{axis, true, false}, {x, indices});
}

}  // namespace tandem
