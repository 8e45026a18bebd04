#include <limits>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

using BinaryFunction = Tensor (*)(const Operand&, const Operand&);

template <Tensor (*function)(const Tensor&)>
Results unary(const Call& call) {
    return function(call[0]);
}

template <BinaryFunction function>
Results binary(const Call& call) {
    return function(call[0], call[1]);
}

template <BinaryFunction function>
Results variadic(const Call& call) {
    const std::vector<Tensor> inputs = call.all();
    Tensor result = inputs[0];
    for (const Tensor& input : std::span(inputs).subspan(1)) {
        result = function(result, input);
    }
    return result;
}

Results import_mean(const Call& call) { return variadic<add>(call).tensors[0] / call.all().size(); }

Results import_clip(const Call& call) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    Tensor x = call[0];
    if (call.opset() < 11) {
        return clip(x, call.real("min", -infinity), call.real("max", infinity));
    }
    const std::optional<Tensor> lowest = call.optional(1);
    const std::optional<Tensor> highest = call.optional(2);
    if (is_float(x.dtype()) && !(lowest && is_traced(*lowest)) &&
        !(highest && is_traced(*highest))) {
        return clip(x, call.constant_scalar(1).value_or(-infinity),
                    call.constant_scalar(2).value_or(infinity));
    }
    x = lowest ? maximum(x, *lowest) : x;
    return highest ? minimum(x, *highest) : x;
}

Results import_gelu(const Call& call) {
    return call.choice<bool>("approximate", {{"none", false}, {"tanh", true}}) ? gelu_tanh(call[0])
                                                                               : gelu(call[0]);
}

Results import_swish(const Call& call) {
    const float alpha = call.real("alpha", 1);
    return alpha == 1 ? silu(call[0]) : call[0] * sigmoid(call[0] * alpha);
}

Results import_dropout(const Call& call) {
    const std::optional<Tensor> training = call.optional(2);
    if (training && (is_traced(*training) || training->to_vector<bool>() != std::vector{false})) {
        fail(ErrorCode::unsupported, "Dropout in training mode is not supported");
    }
    std::vector<Tensor> results{call[0]};
    if (call.output_count() > 1) {
        const DType mask = call.opset() >= 10 ? DType::boolean : call[0].dtype();
        results.push_back(Tensor::full(call.host(), {mask, call[0].shape()}, 1));
    }
    return results;
}

}  // namespace

Importers elementwise_importers() {
    using C = const Call&;
    return {
        {"Abs", unary<abs>},
        {"Add", binary<add>},
        {"And", binary<bitwise_and>},
        {"BitwiseAnd", binary<bitwise_and>},
        {"BitwiseNot", unary<bitwise_not>},
        {"BitwiseOr", binary<bitwise_or>},
        {"BitwiseXor", binary<bitwise_xor>},
        {"Cast", [](C c) -> Results { return cast(c[0], dtype_from(c.integer("to"))); }},
        {"CastLike", [](C c) -> Results { return cast(c[0], c[1].dtype()); }},
        {"Ceil", unary<ceil>},
        {"Clip", import_clip},
        {"Div", binary<divide>},
        {"Dropout", import_dropout},
        {"Elu", [](C c) -> Results { return elu(c[0], c.real("alpha", 1)); }},
        {"Equal", binary<equal>},
        {"Erf", unary<erf>},
        {"Exp", unary<exp>},
        {"Floor", unary<floor>},
        {"Gelu", import_gelu},
        {"Greater", binary<greater>},
        {"GreaterOrEqual", binary<greater_equal>},
        {"HardSigmoid",
         [](C c) -> Results {
             return hard_sigmoid(c[0], c.real("alpha", 0.2F), c.real("beta", 0.5F));
         }},
        {"HardSwish", unary<hard_swish>},
        {"Identity", [](C c) -> Results { return c[0]; }},
        {"LeakyRelu", [](C c) -> Results { return leaky_relu(c[0], c.real("alpha", 0.01F)); }},
        {"Less", binary<less>},
        {"LessOrEqual", binary<less_equal>},
        {"Log", unary<log>},
        {"Max", variadic<maximum>},
        {"Mean", import_mean},
        {"Min", variadic<minimum>},
        {"Mish", [](C c) -> Results { return c[0] * tanh(softplus(c[0])); }},
        {"Mul", binary<multiply>},
        {"Neg", unary<negative>},
        {"Not", unary<bitwise_not>},
        {"Or", binary<bitwise_or>},
        {"Pow", [](C c) -> Results { return power(c[0], cast(c[1], c[0].dtype())); }},
        {"PRelu", [](C c) -> Results { return where(less(c[0], 0), c[0] * c[1], c[0]); }},
        {"Reciprocal", [](C c) -> Results { return 1 / c[0]; }},
        {"Relu", unary<relu>},
        {"Round", unary<round>},
        {"Sigmoid", unary<sigmoid>},
        {"Softplus", unary<softplus>},
        {"Sqrt", unary<sqrt>},
        {"Sub", binary<subtract>},
        {"Sum", variadic<add>},
        {"Swish", import_swish},
        {"Tanh", unary<tanh>},
        {"Where", [](C c) -> Results { return where(c[0], c[1], c[2]); }},
        {"Xor", binary<bitwise_xor>},
    };
}

}  // namespace tandem::onnx
