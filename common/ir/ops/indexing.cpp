#include "ops/indexing.hpp"

#include "fail.hpp"

namespace tandem {
namespace {

void check_indices(const TensorType& indices) {
    require(indices.dtype == DType::i64, "the indices must be i64, not {}", indices.dtype);
}

GatherGeometry geometry_along(const Shape& input, int axis, int64_t count) {
    return {
        {count_between(input, 0, axis), input[axis], count_between(input, axis + 1, input.rank())},
        count};
}

}  // namespace

TensorType Gather::infer(TensorTypes inputs) const {
    check_indices(inputs[1]);
    const Shape& input = inputs[0].shape;
    const Shape& indices = inputs[1].shape;
    require(input[axis] > 0 || indices.count() == 0, "axis {} of {} is empty", axis, input);
    if (elementwise) {
        Shape others = indices;
        if (others.rank() == input.rank()) {
            others[axis] = input[axis];
        }
        require(others == input, "the input {} and the indices {} may differ only on axis {}",
                input, indices, axis);
        return {inputs[0].dtype, indices};
    }
    return {inputs[0].dtype, joined({axes_between(input, 0, axis), indices,
                                     axes_between(input, axis + 1, input.rank())})};
}

GatherGeometry Gather::geometry(TensorTypes inputs) const {
    const Shape& indices = inputs[1].shape;
    return geometry_along(inputs[0].shape, axis, elementwise ? indices[axis] : indices.count());
}

void fail_index(int64_t index, int64_t length) {
    fail(ErrorCode::invalid_argument, "index {} is out of range for an axis of length {}", index,
         length);
}

TensorType Resample::infer(TensorTypes inputs) const {
    check_indices(inputs[1]);
    const Shape& taps = inputs[1].shape;
    require(taps.rank() == 2 && inputs[2] == TensorType{DType::f32, taps},
            "the indices {} and the weights {} must be matrices of one shape", taps, inputs[2]);
    TensorType output{layer_dtype(inputs.first(1)), inputs[0].shape};
    output.shape[axis] = taps[0];
    return output;
}

GatherGeometry Resample::geometry(TensorTypes inputs) const {
    return geometry_along(inputs[0].shape, axis, inputs[1].shape[0]);
}

TensorType Scatter::infer(TensorTypes inputs) const {
    check_indices(inputs[1]);
    const Shape& matrix = inputs[0].shape;
    require(matrix.rank() == 2 && inputs[2].shape == Shape{inputs[1].shape.count(), matrix[1]},
            "{} indices into {} cannot have the updates {}", inputs[1].shape, matrix,
            inputs[2].shape);
    const std::array values{inputs[0], inputs[2]};
    return {common_dtype(values, combine ? facts_of(*combine).domain : Domain::compared), matrix};
}

TensorType ArgSort::infer(TensorTypes inputs) const {
    Shape shape = inputs[0].shape;
    require(keep >= 0 && keep <= shape[-1], "cannot take {} of {} values", keep, shape[-1]);
    shape[-1] = keep;
    return {DType::i64, shape};
}

SortKey::SortKey(DType dtype) {
    constexpr std::uint64_t infinities[] = {0x7f800000, 0x7c00, 0x7f80, 0x7ff0000000000000};
    if (is_float(dtype) || is_signed_integer(dtype)) {
        sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
    }
    if (is_float(dtype)) {
        infinity = infinities[static_cast<int>(dtype)];
    }
}

TensorType NonMaxSuppression::infer(TensorTypes inputs) {
    const Shape& lists = inputs[1].shape;
    require(lists.rank() == 2 && inputs[1].dtype == DType::boolean &&
                inputs[0] == TensorType{DType::f32, {lists[0], lists[1], 4}},
            "the boxes {} do not go with the candidates {}", inputs[0], inputs[1]);
    return inputs[1];
}

}  // namespace tandem
