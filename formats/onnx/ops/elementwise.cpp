#include <limits>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

using BinaryFunction = Tensor (*)(const Operand&, const Operand&);

template <Tensor (*function)(const Tensor&)>
Results unary(const Call& call) {
    return function(call[0]);
}

/// Before opset 7, a node that broadcasts may say at which axis its second input starts.
Tensor second_operand(const Call& call) {
    if (call.opset() >= 7) {
        return call[1];
    }
    const int rank = call[0].shape().rank();
    const Shape& shape = call[1].shape();
    const int64_t axis = call.integer("axis", rank - shape.rank());
    if (!call.flag("broadcast") || shape.count() == 1) {
        return call[1];
    }
    const int after = rank - checked_axis(axis, rank) - shape.rank();
    require(after >= 0, "{} does not fit {} from axis {}", shape, call[0].shape(), axis);
    return reshape(call[1], joined({shape, filled(after, 1)}));
}

template <BinaryFunction function>
Results binary(const Call& call) {
    return function(call[0], second_operand(call));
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

Results import_mean(const Call& call) {
    return *variadic<add>(call).values[0].tensor / call.input_count();
}

/// The value of an input that is one constant.
std::optional<double> single_constant(const Call& call, size_t index) {
    return !is_traced(call[index]) && call[index].shape().count() == 1 ? call.known_real(index)
                                                                       : std::nullopt;
}

Results import_clip(const Call& call) {
    Tensor x = call[0];
    if (call.opset() < 11) {
        return clip(x, call.real("min", -infinity), call.real("max", infinity));
    }
    const auto bound = [&](size_t index, double missing) {
        return call.optional(index) ? single_constant(call, index) : missing;
    };
    if (is_float(x.dtype()) && bound(1, 0) && bound(2, 0)) {
        return clip(x, *bound(1, -infinity), *bound(2, infinity));
    }
    x = call.optional(1) ? maximum(x, call[1]) : x;
    return call.optional(2) ? minimum(x, call[2]) : x;
}

/// A float's power of a wide integer. As a float, a large exponent is always even.
Tensor power_of_integer(const Tensor& x, const Tensor& exponent) {
    const Tensor odd = not_equal(exponent & 1, 0);
    const Tensor magnitude = power(abs(x), as(exponent, x.dtype()));
    return where(odd & (less(x, 0) | less(1 / x, 0)), -magnitude, magnitude);
}

Results import_pow(const Call& call) {
    const Tensor& x = call[0];
    const Tensor exponent = second_operand(call);
    const double known =
        exponent.shape().rank() <= x.shape().rank() ? single_constant(call, 1).value_or(0) : 0;
    if (known == 2 || known == 3) {
        return known == 2 ? x * x : x * x * x;
    }
    const DType kind = exponent.dtype();
    if (is_float(x.dtype()) && is_integer(kind) && size_of(kind) >= 4) {
        return as(power_of_integer(widened(x), exponent), x.dtype());
    }
    const bool whole = is_integer(x.dtype()) && is_integer(kind);
    const DType working = whole ? (kind == x.dtype() ? kind : DType::i64)
                          : is_integer(x.dtype()) || kind == DType::f64 ? DType::f64
                                                                        : widened(x.dtype());
    return as(power(as(x, working), as(exponent, working)), x.dtype());
}

/// Before opset 7, a slope for each channel had one axis.
Results import_prelu(const Call& call) {
    const Tensor& x = call[0];
    const bool by_channel =
        call.opset() < 7 && x.shape().rank() > 2 && call[1].shape() == Shape{x.shape()[1]};
    const Tensor slopes = by_channel ? along(call[1], 1, x.shape().rank()) : call[1];
    return is_float(x.dtype()) ? prelu(x, slopes) : where(less(x, 0), x * slopes, x);
}

Results import_is_inf(const Call& call) {
    const Tensor never = less(call[0], -infinity);
    return (call.flag("detect_positive", true) ? equal(call[0], infinity) : never) |
           (call.flag("detect_negative", true) ? equal(call[0], -infinity) : never);
}

Results import_bitcast(const Call& call) {
    const DType to = dtype_from(call.integer("to"));
    return as(dispatch(Bitcast{to == DType::boolean ? DType::u8 : to}, {call[0]}), to);
}

Tensor celu(const Tensor& x, const Call& call) {
    const float alpha = call.real("alpha", 1);
    return where(less(x, 0), elu(x / alpha) * alpha, x);
}

Tensor selu(const Tensor& x, const Call& call) {
    return elu(x, call.real("alpha", 1.67326319F)) * call.real("gamma", 1.05070102F);
}

Tensor mish(const Tensor& x, const Call&) { return x * tanh(softplus(x)); }

Tensor softsign(const Tensor& x, const Call&) { return x / (1 + abs(x)); }

Results import_thresholded_relu(const Call& call) {
    const float level = call.real("alpha", 1);
    return call[0].dtype() == DType::f32 ? dispatch(Unary{UnaryKind::keep_above, level}, {call[0]})
                                         : where(greater(call[0], level), call[0], 0);
}

Results import_shrink(const Call& call) {
    const Tensor x = is_float(call[0].dtype()) ? call[0] : cast(call[0], DType::f64);
    const float bias = call.real("bias", 0);
    const float limit = call.real("lambd", 0.5F);
    return as(where(less(x, -limit), x + bias, where(greater(x, limit), x - bias, 0)),
              call[0].dtype());
}

Tensor gelu_of(const Tensor& x, const Call& call) {
    return call.choice<bool>("approximate", {{"none", false}, {"tanh", true}}) ? gelu_tanh(x)
                                                                               : gelu(x);
}

Tensor swish(const Tensor& x, const Call& call) {
    const float alpha = call.real("alpha", 1);
    return alpha == 1 ? silu(x) : x * sigmoid(x * alpha);
}

template <Tensor (*activation)(const Tensor&, const Call&)>
Tensor gated(const Tensor& gate, const Call& call) {
    require(call[1].type() == call[0].type(), "the gate {} and the values {} must be alike",
            call[0].type(), call[1].type());
    return activation(gate, call) * widened(call[1]);
}

Results import_dropout(const Call& call) {
    call.ignore(1);
    if (call.known_integer(2).value_or(0) != 0 && call.known_real(1) != 0.0) {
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
        {"Acos", unary<acos>},
        {"Acosh", unary<acosh>},
        {"Add", binary<add>},
        {"And", binary<bitwise_and>},
        {"Asin", unary<asin>},
        {"Asinh", unary<asinh>},
        {"Atan", unary<atan>},
        {"Atanh", unary<atanh>},
        {"BitCast", import_bitcast},
        {"BitShift",
         [](C c) -> Results {
             return c.choice<BinaryFunction>(
                 "direction", {{"LEFT", left_shift}, {"RIGHT", right_shift}})(c[0], c[1]);
         }},
        {"BitwiseAnd", binary<bitwise_and>},
        {"BitwiseNot", unary<bitwise_not>},
        {"BitwiseOr", binary<bitwise_or>},
        {"BitwiseXor", binary<bitwise_xor>},
        {"Cast", [](C c) -> Results { return cast(c[0], dtype_from(c.integer("to"))); }},
        {"CastLike", [](C c) -> Results { return cast(c[0], c[1].dtype()); }},
        {"Ceil", unary<ceil>},
        {"Celu", rounded_once<celu>},
        {"Clip", import_clip},
        {"Cos", unary<cos>},
        {"Cosh", unary<cosh>},
        {"Div", binary<divide>},
        {"Dropout", import_dropout},
        {"Elu", [](C c) -> Results { return elu(c[0], c.real("alpha", 1)); }},
        {"Equal", binary<equal>},
        {"Erf", unary<erf>},
        {"Exp", unary<exp>},
        {"Expm1", unary<expm1>},
        {"Floor", unary<floor>},
        {"GeGLU", rounded_once<gated<gelu_of>>},
        {"Gelu", [](C c) -> Results { return gelu_of(c[0], c); }},
        {"Greater", binary<greater>},
        {"GreaterOrEqual", binary<greater_equal>},
        {"HardSigmoid",
         [](C c) -> Results {
             return hard_sigmoid(c[0], c.real("alpha", 0.2F), c.real("beta", 0.5F));
         }},
        {"HardSwish", unary<hard_swish>},
        {"Identity", [](C c) -> Results { return from_any(to_any(c.value(0))); }},
        {"IsInf", import_is_inf},
        {"IsNaN", [](C c) -> Results { return not_equal(c[0], c[0]); }},
        {"LeakyRelu", [](C c) -> Results { return leaky_relu(c[0], c.real("alpha", 0.01F)); }},
        {"Less", binary<less>},
        {"LessOrEqual", binary<less_equal>},
        {"Log", unary<log>},
        {"Log1p", unary<log1p>},
        {"Max", variadic<maximum>},
        {"Mean", import_mean},
        {"Min", variadic<minimum>},
        {"Mish", rounded_once<mish>},
        {"Mod",
         [](C c) -> Results { return c.flag("fmod") ? fmod(c[0], c[1]) : remainder(c[0], c[1]); }},
        {"Mul", binary<multiply>},
        {"Neg", unary<negative>},
        {"Not", unary<bitwise_not>},
        {"Or", binary<bitwise_or>},
        {"Pow", import_pow},
        {"PRelu", import_prelu},
        {"Reciprocal", [](C c) -> Results { return 1 / c[0]; }},
        {"Relu", unary<relu>},
        {"Round", unary<round>},
        {"Selu", rounded_once<selu>},
        {"Shrink", import_shrink},
        {"Sigmoid", unary<sigmoid>},
        {"Sign", unary<sign>},
        {"Sin", unary<sin>},
        {"Sinh", unary<sinh>},
        {"Softplus", unary<softplus>},
        {"Softsign", rounded_once<softsign>},
        {"Sqrt", unary<sqrt>},
        {"Sub", binary<subtract>},
        {"Sum", variadic<add>},
        {"SwiGLU", rounded_once<gated<swish>>},
        {"Swish", [](C c) -> Results { return swish(c[0], c); }},
        {"Tan", unary<tan>},
        {"Tanh", unary<tanh>},
        {"ThresholdedRelu", import_thresholded_relu},
        {"Where", [](C c) -> Results { return where(c[0], c[1], c[2]); }},
        {"Xor", binary<bitwise_xor>},
    };
}

}  // namespace tandem::onnx
