#include "ops/domain.hpp"

#include "fail.hpp"

namespace tandem {
namespace {

#define TANDEM_FACTS(name, domain) {#name, Domain::domain},
constexpr KindFacts unary_facts[] = {TANDEM_UNARY_KINDS(TANDEM_FACTS)
                                         TANDEM_PIXEL_UNARY_KINDS(TANDEM_FACTS)};
constexpr KindFacts binary_facts[] = {TANDEM_BINARY_KINDS(TANDEM_FACTS)
                                          TANDEM_PIXEL_BINARY_KINDS(TANDEM_FACTS)};
constexpr KindFacts reduce_facts[] = {TANDEM_REDUCE_KINDS(TANDEM_FACTS)};
#undef TANDEM_FACTS

}  // namespace

KindFacts facts_of(UnaryKind kind) { return unary_facts[static_cast<int>(kind)]; }
KindFacts facts_of(BinaryKind kind) { return binary_facts[static_cast<int>(kind)]; }
KindFacts facts_of(ReduceKind kind) { return reduce_facts[static_cast<int>(kind)]; }

DType common_dtype(TensorTypes inputs) {
    const DType dtype = inputs.front().dtype;
    for (const TensorType& input : inputs) {
        require(input.dtype == dtype, "the inputs must have one type, not {} and {}; cast one",
                dtype, input.dtype);
    }
    return dtype;
}

DType common_dtype(TensorTypes inputs, Domain domain) {
    const DType dtype = common_dtype(inputs);
    switch (domain) {
    case Domain::floats:
        require(is_float(dtype), "takes floats, not {}", dtype);
        break;
    case Domain::integers:
        require(is_integer(dtype), "takes integers, not {}", dtype);
        break;
    case Domain::numbers:
        require(dtype != DType::boolean, "takes floats or integers, not {}", dtype);
        break;
    case Domain::bits:
        require(!is_float(dtype), "takes integers or bool, not {}", dtype);
        break;
    case Domain::pixels:
        require(dtype == DType::u8 || dtype == DType::f32, "takes u8 or f32, not {}", dtype);
        break;
    case Domain::compared:
        break;
    }
    return dtype;
}

DType layer_dtype(TensorTypes inputs) {
    const DType dtype = common_dtype(inputs, Domain::floats);
    require(dtype != DType::f64, "has no kernel for f64");
    return dtype;
}

DType quantized_dtype(TensorTypes inputs) {
    require(is_8_bit_integer(inputs[1].dtype), "cannot multiply {} by {}", inputs[0].dtype,
            inputs[1].dtype);
    require(inputs.size() == 3 && inputs[2] == TensorType{DType::i32},
            "an 8-bit input needs a zero point");
    return DType::i32;
}

}  // namespace tandem
