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

TensorType ArgBest::infer(TensorTypes inputs) const {
    Shape shape = inputs[0].shape;
    require(shape[axis] > 0 || count == 0, "axis {} of {} is empty", axis, shape);
    require(taps > 0 && stride > 0 && dilation > 0 && start <= 0 && start >= INT32_MIN &&
                Shape{taps, dilation}.count() + Shape{count, stride}.count() > 0,
            "its windows are not valid");
    shape[axis] = count;
    return {DType::i64, shape};
}

GatherGeometry ArgBest::geometry(TensorTypes inputs) const {
    return geometry_along(inputs[0].shape, axis, count);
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

TensorType NonMaxSuppression::infer(TensorTypes inputs) const {
    const Shape& scores = inputs[1].shape;
    require(scores.rank() == 3 && inputs[1].dtype == DType::f32 &&
                inputs[0] == TensorType{DType::f32, {scores[0], scores[2], 4}},
            "the boxes {} do not go with the scores {}", inputs[0], inputs[1]);
    require(most >= 0 && most <= scores[2], "cannot keep {} of {} boxes", most, scores[2]);
    return {DType::i64, {scores[0], scores[1], most}};
}

TensorType RoiAlign::infer(TensorTypes inputs) const {
    const auto& [dtype, images] = inputs[0];
    const int64_t boxes = inputs[1].shape.count();
    check_indices(inputs[1]);
    require((dtype == DType::f32 || dtype == DType::f64) && images.rank() == 4 &&
                (count_between(images, 0, 3) > 0 || boxes == 0),
            "cannot pool the images {}", inputs[0]);
    require(inputs[2] == TensorType{dtype, {boxes, 2, 4}}, "{} boxes cannot have the grid {}",
            boxes, inputs[2]);
    return {dtype, {boxes, height, width, images[3]}};
}

}  // namespace tandem
