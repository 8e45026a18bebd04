#pragma once

#include "functions/axes.hpp"

namespace tandem::onnx {

/// What DequantizeLinear made a value from. A product of two such values runs on the integers.
struct Quantized {
    Tensor integers;
    Tensor scale;  ///< One value, or one for each index of `axis`.
    std::optional<Tensor> zero;
    int axis;
};

using Tensors = std::vector<Tensor>;

/// A tensor or a sequence. An input that is left out has neither, and nor has an empty optional.
struct Value {
    std::optional<Tensor> tensor{};
    std::shared_ptr<const Quantized> quantized{};
    /// What DequantizeLinear made a matrix from, if that is in blocks along `blocks_axis`. A
    /// product that sums along that axis runs on the codes.
    std::shared_ptr<const BlockWeights> blocks{};
    int blocks_axis = 0;
    int bits = 0;  ///< Set for weights of 2 or 4 bits, whose tensor has a byte for each.
    std::shared_ptr<const Tensors> sequence{};
};
using Values = std::vector<Value>;

/// Only operators that dequantise them take integers of under 8 bits.
inline void refuse_if_narrow(const Value& value) {
    if (value.bits != 0) {
        fail(ErrorCode::unsupported,
             "the element type {}int{} is supported only for weights that are dequantised",
             value.tensor.value().dtype() == DType::u8 ? "u" : "", value.bits);
    }
}

inline Value sequence_of(Tensors tensors) {
    return {.sequence = std::make_shared<const Tensors>(std::move(tensors))};
}

inline AnyValue to_any(const Value& value) {
    refuse_if_narrow(value);
    return value.tensor ? *value.tensor : value.sequence ? *value.sequence : AnyValue();
}

inline Value from_any(const AnyValue& value) {
    return std::visit(Overloaded{[](std::monostate) { return Value(); },
                                 [](const Tensor& tensor) { return Value{tensor}; },
                                 [](const Tensors& tensors) { return sequence_of(tensors); }},
                      value);
}

inline Values values_of(const Tensors& tensors) {
    Values values;
    for (const Tensor& tensor : tensors) {
        values.push_back({tensor});
    }
    return values;
}

inline const Tensor& tensor_in(const Value& value) {
    require(value.tensor.has_value(), "{} is where a tensor must be",
            value.sequence ? "a sequence" : "an optional with no value");
    refuse_if_narrow(value);
    return *value.tensor;
}

}  // namespace tandem::onnx
