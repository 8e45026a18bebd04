#include "ops/copy.hpp"

#include <algorithm>
#include <bitset>

#include "fail.hpp"
#include "ops/domain.hpp"

namespace tandem {

TensorType Reshape::infer(TensorTypes inputs) const {
    const Shape& input = inputs[0].shape;
    require(shape.count() == input.count(), "the input {} has {} elements, but {} needs {}", input,
            input.count(), shape, shape.count());
    return {inputs[0].dtype, shape};
}

TensorType Bitcast::infer(TensorTypes inputs) const {
    require(size_of(to) == size_of(inputs[0].dtype), "{} and {} differ in size", inputs[0].dtype,
            to);
    return {to, inputs[0].shape};
}

PerAxis Transpose::permute(const PerAxis& values) const {
    PerAxis result;
    for (const int64_t axis : axes) {
        result.push_back(values[static_cast<int>(axis)]);
    }
    return result;
}

bool Transpose::keeps_order(const Shape& input) const {
    PerAxis moved;
    for (const int64_t axis : axes) {
        if (input[static_cast<int>(axis)] != 1) {
            moved.push_back(axis);
        }
    }
    return std::is_sorted(moved.begin(), moved.end());
}

TensorType Transpose::infer(TensorTypes inputs) const {
    const Shape& input = inputs[0].shape;
    std::bitset<Shape::max_rank> seen;
    for (const int64_t axis : axes) {
        seen[checked_axis(axis, input.rank())] = true;
    }
    require(axes.rank() == input.rank() && static_cast<int>(seen.count()) == input.rank(),
            "the axes {} must name each axis of the input {} once", axes, input);
    return {inputs[0].dtype, permute(input)};
}

TensorType Slice::infer(TensorTypes inputs) const {
    const Shape& input = inputs[0].shape;
    for (int axis = 0; axis < input.rank() && shape.count() > 0; ++axis) {
        const int64_t first = starts[axis];
        const int64_t last = first + (shape[axis] - 1) * steps[axis];
        require(std::min(first, last) >= 0 && std::max(first, last) < input[axis],
                "indices {} to {} are outside axis {} of {}", first, last, axis, input);
    }
    return {inputs[0].dtype, shape};
}

TensorType Expand::infer(TensorTypes inputs) const {
    require(broadcast(inputs[0].shape, shape) == shape, "the input {} does not broadcast to {}",
            inputs[0].shape, shape);
    return {inputs[0].dtype, shape};
}

TensorType Concat::infer(TensorTypes inputs) const {
    TensorType output{common_dtype(inputs), inputs[0].shape};
    for (const TensorType& input : inputs.subspan(1)) {
        Shape others = input.shape;
        if (others.rank() == output.shape.rank()) {
            others[axis] = output.shape[axis];
        }
        require(others == output.shape, "the shapes {} and {} may differ only on axis {}",
                inputs[0].shape, input.shape, axis);
        output.shape[axis] += input.shape[axis];
        output.bytes();  // Throws before the sum can overflow.
    }
    return output;
}

TensorType Pad::infer(TensorTypes inputs) const {
    TensorType output{common_dtype(inputs), inputs[0].shape};
    require(inputs[1].shape.count() == 1, "the value must be one element, not {}", inputs[1].shape);
    for (int axis = 0; axis < output.shape.rank(); ++axis) {
        for (const int64_t pad : {before[axis], after[axis]}) {
            require(pad >= 0 && pad <= max_cells, "a pad of {} is out of range", pad);
            require(pad == 0 || mode == PadMode::constant || inputs[0].shape[axis] > 0,
                    "axis {} of {} is empty, so it has no values to repeat", axis, inputs[0].shape);
            output.shape[axis] += pad;
        }
    }
    return output;
}

}  // namespace tandem
