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

TensorType Softmax::infer(TensorTypes inputs) {
    require(inputs[0].shape.rank() > 0, "the input must have an axis, but is a scalar");
    return {common_dtype(inputs, Domain::floats), inputs[0].shape};
}

}  // namespace tandem
