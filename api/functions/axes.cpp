#include "functions/axes.hpp"

#include <algorithm>

namespace tandem {

AxisSet axis_set(const Axes& axes, int rank) {
    AxisSet set;
    for (const int64_t axis : axes) {
        const int position = checked_axis(axis, rank);
        require(!set[position], "axis {} is named twice", position);
        set[position] = true;
    }
    return set;
}

Shape without_axes(const Shape& shape, AxisSet axes) {
    Shape result;
    for (int axis = 0; axis < shape.rank(); ++axis) {
        if (!axes[axis]) {
            result.push_back(shape[axis]);
        }
    }
    return result;
}

Shape axes_from(const Shape& shape, int first) {
    require(first <= shape.rank(), "the shape {} needs at least {} axes", shape, first);
    return axes_between(shape, first, shape.rank());
}

Axes axis_range(int first, int last) {
    Axes axes;
    for (int axis = first; axis < last; ++axis) {
        axes.push_back(axis);
    }
    return axes;
}

Tensor tensor_of(const Device& device, const Integers& values) {
    return Tensor::from(device, {std::ssize(values)}, values);
}

Tensor iota(const Device& device, int64_t count, int64_t step) {
    check_folded(device, {DType::i64, {count}});
    require(step >= 0 && step <= INT64_MAX / std::max<int64_t>(count, 1),
            "{} places cannot be {} apart", count, step);
    const HostBuffer buffer(TensorType{DType::i64, {count}}.bytes());
    for (int64_t i = 0; i < count; ++i) {
        reinterpret_cast<int64_t*>(buffer.data())[i] = i * step;
    }
    return Tensor::from_bytes(device, {DType::i64, {count}}, buffer.bytes());
}

Tensor diagonal_numbers(const Device& device, const Shape& shape) {
    return iota(device, shape[-1]) - with_axis(iota(device, shape[-2]), 1);
}

Integers integers_of(const Tensor& x) { return as(value_of(x), DType::i64).to_vector<int64_t>(); }

Tensor as(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : cast(x, dtype); }

Tensor along(const Tensor& vector, int axis, int rank) {
    Shape shape = filled(rank, 1);
    shape[axis] = vector.shape().count();
    return reshape(vector, shape);
}

Tensor with_axis(const Tensor& x, int axis) {
    const int position = checked_axis(axis, x.shape().rank() + 1);
    return reshape(
        x, joined({axes_between(x.shape(), 0, position), {1}, axes_from(x.shape(), position)}));
}

Tensor element(const Tensor& x, int axis, int64_t index) {
    return reshape(part(x, axis, index, index + 1),
                   without_axes(x.shape(), axis_set({axis}, x.shape().rank())));
}

Tensor move_axis(const Tensor& x, int from, int to) {
    const int rank = x.shape().rank();
    const int source = checked_axis(from, rank);
    Axes axes = axis_range(0, rank);
    axes.erase(axes.begin() + source);
    axes.insert(axes.begin() + checked_axis(to, rank), source);
    return std::ranges::is_sorted(axes) ? x : transpose(x, axes);
}

Tensor stack(std::vector<Tensor> tensors, int axis) {
    for (Tensor& tensor : tensors) {
        tensor = with_axis(tensor, axis);
    }
    return concat(tensors, axis);
}

Tensor repeat(const Tensor& x, int axis, int64_t times) {
    if (times == 1) {
        return x;
    }
    Shape shape = x.shape();
    const int64_t outer = count_between(shape, 0, axis + 1);
    const int64_t inner = axes_from(shape, axis + 1).count();
    shape[axis] = Shape{shape[axis], times}.count();
    return reshape(broadcast_to(reshape(x, {outer, 1, inner}), {outer, times, inner}), shape);
}

Tensor pad_axis(const Tensor& x, int axis, int64_t before, int64_t after, Scalar value) {
    const int rank = x.shape().rank();
    const int position = checked_axis(axis, rank);
    Integers pads(size_t{2} * rank);
    pads[position] = before;
    pads[rank + position] = after;
    return before == 0 && after == 0 ? x : pad(x, pads, PadMode::constant, value);
}

}  // namespace tandem
