#include "ops/copy.hpp"

#include <algorithm>
#include <bitset>

#include "fail.hpp"
#include "ops/domain.hpp"

namespace tandem {
namespace {

CopyRegions gather_all(const View& source, const Shape& output) {
    CopyRegions regions;
    add_region(regions, 0, output, source, View::dense(Window::of(output)));
    return regions;
}

}  // namespace

void add_region(CopyRegions& regions, size_t input, const Shape& extents, const View& source,
                const View& target) {
    if (extents.count() > 0) {
        std::array views{source, target};
        const Window window = Window::of(extents).collapse(views);
        regions.push_back({input, window, views[0], views[1]});
    }
}

int CopyRegion::transposed_dimension() const {
    if (target.strides[0] == 1) {
        for (int d = 0; d < window.rank(); ++d) {
            if (source.strides[d] == 1) {
                return d;
            }
        }
    }
    return 0;
}

void CopyRegion::bring_transposition_forward() {
    const int other = transposed_dimension();
    std::swap(window[1], window[other]);
    std::swap(source.strides[1], source.strides[other]);
    std::swap(target.strides[1], target.strides[other]);
}

TensorType Reshape::infer(TensorTypes inputs) const {
    const Shape& input = inputs[0].shape;
    require(shape.count() == input.count(), "the input {} has {} elements, but {} needs {}", input,
            input.count(), shape, shape.count());
    return {inputs[0].dtype, shape};
}

CopyRegions Reshape::regions(TensorTypes /*inputs*/, const Shape& output) {
    return gather_all(View::dense(Window::of(output)), output);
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

CopyRegions Transpose::regions(TensorTypes inputs, const Shape& output) const {
    return gather_all(View::strided(0, permute(dense_strides(inputs[0].shape))), output);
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

CopyRegions Slice::regions(TensorTypes inputs, const Shape& output) const {
    PerAxis strides = dense_strides(inputs[0].shape);
    int64_t offset = 0;
    for (int axis = 0; axis < strides.rank(); ++axis) {
        offset += starts[axis] * strides[axis];
        strides[axis] *= steps[axis];
    }
    return gather_all(View::strided(offset, strides), output);
}

TensorType Expand::infer(TensorTypes inputs) const {
    require(broadcast(inputs[0].shape, shape) == shape, "the input {} does not broadcast to {}",
            inputs[0].shape, shape);
    return {inputs[0].dtype, shape};
}

CopyRegions Expand::regions(TensorTypes inputs, const Shape& output) {
    return gather_all(View::dense(Window::of(output).for_operand(inputs[0].shape)), output);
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

CopyRegions Concat::regions(TensorTypes inputs, const Shape& output) const {
    const PerAxis strides = dense_strides(output);
    CopyRegions regions;
    int64_t start = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
        const Shape& shape = inputs[i].shape;
        add_region(regions, i, shape, View::dense(Window::of(shape)),
                   View::strided(start * strides[axis], strides));
        start += shape[axis];
    }
    return regions;
}

}  // namespace tandem
