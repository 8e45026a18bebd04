#include "ops/reduce.hpp"

#include "fail.hpp"

namespace tandem {

TensorType Reduce::infer(TensorTypes inputs) const {
    TensorType output{common_dtype(inputs, facts_of(kind).domain), inputs[0].shape};
    for (int axis = first; axis < last; ++axis) {
        output.shape[axis] = 1;
    }
    return output;
}

ReduceGeometry Reduce::geometry(const Shape& input) const {
    return {count_between(input, 0, first), count_between(input, first, last),
            count_between(input, last, input.rank())};
}

TensorType Scan::infer(TensorTypes inputs) {
    return {common_dtype(inputs, Domain::numbers), inputs[0].shape};
}

ReduceGeometry Scan::geometry(const Shape& input) const {
    return Reduce{ReduceKind::sum, axis, axis + 1}.geometry(input);
}

TensorType Norm::infer(TensorTypes inputs) {
    const Shape& input = inputs[0].shape;
    for (const TensorType& row : inputs.subspan(1)) {
        require(row.shape == Shape{input[-1]}, "a scale or bias of {} does not fit the rows of {}",
                row.shape, input);
    }
    return {layer_dtype(inputs), input};
}

TensorType GroupNorm::infer(TensorTypes inputs) const {
    const Shape& input = inputs[0].shape;
    require(input.rank() >= 2 && groups > 0 && input[-1] % groups == 0,
            "{} groups do not divide the channels of {}", groups, input);
    return {layer_dtype(inputs), input};
}

ReduceGeometry GroupNorm::geometry(const Shape& input) {
    return Reduce{ReduceKind::mean, 1, input.rank() - 1}.geometry(input);
}

TensorType Softmax::infer(TensorTypes inputs) {
    require(inputs[0].shape.rank() > 0, "the input must have an axis, but is a scalar");
    return {layer_dtype(inputs), inputs[0].shape};
}

}  // namespace tandem
