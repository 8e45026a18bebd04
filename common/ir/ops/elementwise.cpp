#include "ops/elementwise.hpp"

#include <cmath>

#include "fail.hpp"

namespace tandem {

namespace {

Shape quantized_shape(DType integers, DType reals, TensorTypes inputs) {
    require(is_integer(integers) && size_of(integers) <= 4,
            "takes integers of up to 32 bits, not {}", integers);
    require(reals == DType::f32 && common_dtype(inputs.subspan(1)) == DType::f32, "works in f32");
    return broadcast(inputs[0].shape, broadcast(inputs[1].shape, inputs[2].shape));
}

}  // namespace

TensorType Unary::infer(TensorTypes inputs) const {
    require(!std::isnan(alpha) && !std::isnan(beta), "a parameter is NaN");
    require(inputs[0].dtype != DType::u8 || (beta >= 0 && beta <= 255), "{} does not fit u8", beta);
    return {common_dtype(inputs, facts_of(kind).domain), inputs[0].shape};
}

TensorType Binary::infer(TensorTypes inputs) const {
    const Domain domain = facts_of(kind).domain;
    const DType dtype = common_dtype(inputs, domain);
    return {domain == Domain::compared ? DType::boolean : dtype,
            broadcast(inputs[0].shape, inputs[1].shape)};
}

TensorType Where::infer(TensorTypes inputs) {
    require(inputs[0].dtype == DType::boolean, "the condition must be bool, not {}",
            inputs[0].dtype);
    return {common_dtype(inputs.subspan(1)),
            broadcast(inputs[0].shape, broadcast(inputs[1].shape, inputs[2].shape))};
}

TensorType Quantize::infer(TensorTypes inputs) const {
    return {to, quantized_shape(to, inputs[0].dtype, inputs)};
}

TensorType Dequantize::infer(TensorTypes inputs) {
    return {DType::f32, quantized_shape(inputs[0].dtype, DType::f32, inputs)};
}

}  // namespace tandem
