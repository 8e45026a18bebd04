// The fused layers that ONNX Runtime's optimisers write. The passes fuse their parts again.
#include "onnx/ops/layers.hpp"

namespace tandem::onnx {
namespace {

Tensor plus_optional(const Tensor& x, const Call& call, size_t input) {
    return call.optional(input) ? x + call[input] : x;
}

Tensor inverse_deviation(const Tensor& x, const Axes& axes, float epsilon) {
    return 1 / sqrt(mean(widened(x) * widened(x), axes, true) + epsilon);
}

Results import_simplified_norm(const Call& call) {
    const int axis = call.axis(-1);
    const float epsilon = call.real("epsilon", 1e-5F);
    const bool alike = call[0].dtype() == call[1].dtype();
    const auto input = [&](size_t i) { return alike ? call[i] : as(call[i], DType::f32); };
    std::vector results{as(rms_norm(input(0), input(1), axis, epsilon), call[1].dtype())};
    if (call.wants(1)) {
        results.push_back(
            inverse_deviation(call[0], axis_range(axis, call[0].shape().rank()), epsilon));
    }
    return results;
}

template <bool centred>
Results import_skip_norm(const Call& call) {
    const float epsilon = call.real("epsilon", 1e-12F);
    const Tensor total = plus_optional(call[0], call, centred ? 4 : 3) + call[1];
    const Tensor y = centred ? layer_norm(total, call[2], call.optional(3), -1, epsilon)
                             : rms_norm(total, call[2], -1, epsilon);
    if (!call.wants(1) && !call.wants(2)) {
        return std::vector{y, y, y, total};
    }
    const Tensor centre = mean(widened(total), {-1}, true) * (centred ? 1 : 0);
    return std::vector{y, centre, inverse_deviation(widened(total) - centre, {-1}, epsilon), total};
}

Results import_embedding_norm(const Call& call) {
    const Shape& shape = call[0].shape();
    require(shape.rank() == 2, "the ids must be [batch, tokens], not {}", shape);
    Tensor total = take(call[2], call[0]) +
                   take(call[3], call.optional(8).value_or(iota(call.host(), shape[1])));
    total = call.optional(1) || call.optional(4) ? total + take(call[4], call[1]) : total;
    const Tensor counts = call.optional(7) ? sum(cast(equal(call[7], 1), DType::i32), {1})
                                           : Tensor::full(call.host(), {DType::i32, {shape[0]}}, 0);
    return std::vector{layer_norm(total, call[5], call[6], -1, call.real("epsilon", 1e-12F)),
                       counts, total};
}

Results import_fused_matmul(const Call& call) {
    const auto operand = [&](size_t input, const char* batch_flag, const char* flag) {
        const bool moves = call.flag(batch_flag);
        const bool swaps = call.flag(flag) && call[input].shape().rank() > 1;
        const Tensor x = moves ? move_axis(call[input], 0, -2) : call[input];
        return swaps ? move_axis(x, -1, -2) : x;
    };
    const Tensor y =
        matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB"));
    return call.real("alpha", 1) == 1 ? y : y * call.real("alpha", 1);
}

Tensor activated(const Call& call, const Tensor& x, std::vector<float> parameters) {
    const std::string name = call.text("activation", "");
    const size_t needed = name == "LeakyRelu" ? 1 : name == "Clip" || name == "HardSigmoid" ? 2 : 0;
    require(parameters.size() >= needed, "{} needs {} parameters", name, needed);
    parameters.resize(2);
    static const std::map<std::string, UnaryKind> kinds = {{"Clip", UnaryKind::clip},
                                                           {"HardSigmoid", UnaryKind::hard_sigmoid},
                                                           {"HardSwish", UnaryKind::hard_swish},
                                                           {"LeakyRelu", UnaryKind::leaky_relu},
                                                           {"Relu", UnaryKind::relu},
                                                           {"Sigmoid", UnaryKind::sigmoid},
                                                           {"Tanh", UnaryKind::tanh}};
    if (!name.empty() && !kinds.contains(name)) {
        fail(ErrorCode::unsupported, "the activation \"{}\" is not supported", printable(name));
    }
    return name.empty() ? x : dispatch(Unary{kinds.at(name), parameters[0], parameters[1]}, {x});
}

Results import_fused_conv(const Call& call) {
    const Tensor y = conv(call[0], call[1], call.optional(2), conv_options(call, call[1]));
    const Attribute* parameters = call.attribute("activation_params");
    return activated(call, plus_optional(y, call, 3),
                     parameters != nullptr ? parameters->reals : std::vector<float>());
}

Results import_fused_gemm(const Call& call) {
    const Tensor y = gemm(
        call[0], call[1], call.optional(2),
        {call.real("alpha", 1), call.real("beta", 1), call.flag("transA"), call.flag("transB")});
    const bool is_hard = call.text("activation", "") == "HardSigmoid";
    return activated(call, y,
                     {call.real("activation_alpha", is_hard ? 0.2F : 0.01F),
                      call.real("activation_beta", 0.5F)});
}

Results import_quick_gelu(const Call& call) {
    const float alpha = call.real("alpha", 1.702F);
    return alpha == 1 ? silu(call[0]) : call[0] * sigmoid(call[0] * alpha);
}

}  // namespace

Importers contrib_layer_importers() {
    using C = const Call&;
    return {
        {"SimplifiedLayerNormalization", import_simplified_norm},
        {"com.microsoft.BiasGelu", [](C c) -> Results { return gelu(c[0] + c[1]); }},
        {"com.microsoft.EmbedLayerNormalization", import_embedding_norm},
        {"com.microsoft.FastGelu",
         [](C c) -> Results { return gelu_tanh(plus_optional(c[0], c, 1)); }},
        {"com.microsoft.FusedConv", import_fused_conv},
        {"com.microsoft.FusedGemm", import_fused_gemm},
        {"com.microsoft.FusedMatMul", import_fused_matmul},
        {"com.microsoft.Gelu", [](C c) -> Results { return gelu(c[0]); }},
        {"com.microsoft.QuickGelu", import_quick_gelu},
        {"com.microsoft.SkipLayerNormalization", import_skip_norm<true>},
        {"com.microsoft.SkipSimplifiedLayerNormalization", import_skip_norm<false>},
    };
}

}  // namespace tandem::onnx
