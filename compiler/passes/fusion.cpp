#include <algorithm>
#include <cmath>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

/// Whether weights can take in an operand. An extreme one would move an overflow or an underflow,
/// and one that is not finite would meet zero weights and make NaN where the model has none.
bool is_safe_operand(const Tensor& operand, BinaryKind kind) {
    return std::ranges::all_of(operand.to_vector<float>(), [&](float value) {
        return kind == BinaryKind::multiply ? value == 0 || is_moderate(value)
               : kind == BinaryKind::divide ? is_moderate(1 / value)
                                            : std::isfinite(value);
    });
}

/// The sums of a filter such as a box of ones are exact, but would not be once it was scaled.
bool has_exact_sums(const Tensor& weights) {
    HostBufferPtr values;
    return constant_of(weights)->filter_traits(values).has_exact_filter;
}

/// The convolution is input `side` of the node.
std::optional<Tensor> fold_side(const Rewriter& rewriter, BinaryKind kind, size_t side,
                                Precision precision) {
    auto conv = rewriter.produced_only_by<Conv>(rewriter.inputs[side]);
    const Tensor& operand = rewriter.inputs[1 - side];
    const bool shifts = kind == BinaryKind::add || (kind == BinaryKind::subtract && side == 0);
    const bool scales = kind == BinaryKind::multiply || (kind == BinaryKind::divide && side == 0);
    if (!conv || conv->op.options.layout != Layout::channels_last || is_traced(operand) ||
        !(shifts || scales)) {
        return std::nullopt;
    }
    std::vector<Tensor>& inputs = conv->inputs;
    const std::optional<OperandShape> shape_kind =
        operand_shape_of(operand.shape(), rewriter.inputs[side].shape());
    if (!shape_kind || *shape_kind == OperandShape::whole || is_traced(inputs[1]) ||
        is_traced(inputs[2]) || !is_safe_operand(operand, kind) || has_exact_sums(inputs[1])) {
        return std::nullopt;
    }
    if (precision == Precision::f16 && kind == BinaryKind::multiply &&
        constant_of(operand)->magnitudes().largest < 0x1p-10F) {
        return std::nullopt;
    }

    inputs[2] = dispatch(Binary{kind}, {inputs[2], flattened(operand)});
    if (scales) {
        inputs[1] =
            dispatch(Binary{kind}, {inputs[1], along(operand, 0, inputs[1].shape().rank())});
    }
    rewriter.tracer.set_name(rewriter.tracer.producer(rewriter.inputs[side])->name);
    return dispatch(conv->op, inputs);
}

/// The product or elementwise chain that gives a value, perhaps through a reshape, if it has room
/// for another step.
const Node* fusable_product(const Rewriter& rewriter, const Tensor& value) {
    const auto reshaped = rewriter.produced_only_by<Reshape>(value);
    const Tensor& result = reshaped ? reshaped->inputs[0] : value;
    const Node* product =
        rewriter.uses_of(result) <= 1 ? rewriter.tracer.producer(result) : nullptr;
    const bool fusable =
        product != nullptr &&
        takes_epilogue(*product->op, rewriter.tracer.inputs_of(*product)[0].dtype(),
                       product->type.dtype) &&
        value.shape() == rewriter.node.type.shape && product->epilogue.size() < max_epilogue_steps;
    return fusable ? product : nullptr;
}

/// The node's operator as a step after a product, which is its input `side`.
std::optional<EpilogueStep> step_for(const Rewriter& rewriter, const Node& product, size_t side) {
    if (!is_float(product.type.dtype)) {
        const bool converts = rewriter.node.as<Cast>() && rewriter.node.type.dtype == DType::f32 &&
                              product.epilogue.empty();
        return converts ? std::optional<EpilogueStep>(Cast{DType::f32}) : std::nullopt;
    }
    if (const auto* unary = rewriter.node.as<Unary>()) {
        return *unary;
    }
    if (const auto* binary = rewriter.node.as<Binary>();
        binary && is_float(rewriter.node.type.dtype)) {
        const std::optional<OperandShape> shape_kind =
            operand_shape_of(rewriter.inputs[1 - side].shape(), rewriter.node.type.shape);
        if (shape_kind && (shape_kind != OperandShape::row ||
                           rewriter.node.type.shape[-1] == product.type.shape[-1])) {
            return Combine{binary->kind, product.inputs.size(), *shape_kind, side == 1};
        }
    }
    const bool from_integers =
        !product.epilogue.empty() && std::holds_alternative<Cast>(product.epilogue[0]);
    if (rewriter.node.as<Quantize>() && from_integers &&
        is_8_bit_integer(rewriter.node.type.dtype) && number_in(rewriter.inputs[1]) &&
        number_in(rewriter.inputs[2])) {
        return Requantize{rewriter.node.type.dtype,
                          static_cast<float>(*number_in(rewriter.inputs[1])),
                          static_cast<float>(*number_in(rewriter.inputs[2]))};
    }
    return std::nullopt;
}

/// The product is recorded again where the step was, since the step's operand exists by then.
std::optional<Tensor> fuse_side(const Rewriter& rewriter, size_t side) {
    const Node* product = fusable_product(rewriter, rewriter.inputs[side]);
    const std::optional<EpilogueStep> step =
        product != nullptr ? step_for(rewriter, *product, side) : std::nullopt;
    if (!step) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = rewriter.tracer.inputs_of(*product);
    if (std::holds_alternative<Combine>(*step)) {
        inputs.push_back(rewriter.inputs[1 - side]);
    }
    Epilogue epilogue = product->epilogue;
    epilogue.push_back(*step);
    rewriter.tracer.set_name(product->name);
    return reshape(rewriter.tracer.record(*product->op, inputs, epilogue),
                   rewriter.node.type.shape);
}

}  // namespace

std::optional<Tensor> fold_into_weights(const Rewriter& rewriter, Precision precision) {
    const auto* binary = rewriter.node.as<Binary>();
    if (binary == nullptr || rewriter.node.type.dtype != DType::f32) {
        return std::nullopt;
    }
    const std::optional<Tensor> folded = fold_side(rewriter, binary->kind, 0, precision);
    return folded ? folded : fold_side(rewriter, binary->kind, 1, precision);
}

std::optional<Tensor> fuse_epilogue(const Rewriter& rewriter) {
    if (rewriter.node.as<Binary>() == nullptr) {
        return fuse_side(rewriter, 0);
    }
    // Of two products the later one is taken, whose own input is still in cache.
    const size_t later = rewriter.node.inputs[1] > rewriter.node.inputs[0] ? 1 : 0;
    const std::optional<Tensor> fused = fuse_side(rewriter, later);
    return fused ? fused : fuse_side(rewriter, 1 - later);
}

std::optional<Tensor> pair_convolutions(const Rewriter& rewriter, const Backend& backend) {
    const auto geometry_of = [&](const Conv& op, const std::vector<Tensor>& inputs) {
        return op.geometry(std::array{inputs[0].type(), inputs[1].type(), inputs[2].type()});
    };
    const auto* second = rewriter.node.as<Conv>();
    const Tensor& middle = rewriter.inputs[0];
    const auto first = second != nullptr ? rewriter.produced_only_by<Conv>(middle) : std::nullopt;
    if (!first || first->inputs[0].dtype() != DType::f32 ||
        first->op.options.layout != Layout::channels_last ||
        second->options.layout != Layout::channels_last) {
        return std::nullopt;
    }
    const Node& producer = *rewriter.tracer.producer(middle);
    const SlidingWindow widening = geometry_of(first->op, first->inputs);
    const SlidingWindow depthwise = geometry_of(*second, rewriter.inputs);
    const Unary* between =
        producer.epilogue.size() == 1 ? std::get_if<Unary>(producer.epilogue.data()) : nullptr;
    if (!is_pointwise(widening) || widening.groups != 1 || widening.input_channels == 0 ||
        (!producer.epilogue.empty() && between == nullptr) || !is_depthwise(depthwise) ||
        !backend.gains_by_conv_pair(widening.input_channels, depthwise)) {
        return std::nullopt;
    }

    std::vector<Tensor> inputs = first->inputs;
    inputs.insert(inputs.end(), rewriter.inputs.begin() + 1, rewriter.inputs.end());
    return rewriter.tracer.record(
        ConvPair{between != nullptr ? std::optional(*between) : std::nullopt, *second}, inputs,
        with_operands_moved(rewriter.node.epilogue, 2));
}

}  // namespace tandem
