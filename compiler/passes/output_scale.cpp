#include <algorithm>

#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

std::optional<Tensor> constant_over(const Tensor& constant, const Tensor& scale) {
    if (is_traced(constant)) {
        return std::nullopt;
    }
    const Tensor quotient = constant / scale;
    const auto is_safe = [](float value) { return value == 0 || std::isnormal(value); };
    return std::ranges::all_of(quotient.to_vector<float>(), is_safe) ? std::optional(quotient)
                                                                     : std::nullopt;
}

/// A sum of scaled integers and constants, perhaps under a relu, divided by a positive scale.
std::optional<Tensor> divided(const Rewriter& rewriter, const Tensor& value, const Tensor& scale,
                              int depth) {
    if (!is_traced(value)) {
        return constant_over(value, scale);
    }
    if (const auto match = rewriter.produced_by<Dequantize>(value)) {
        const std::optional<Tensor> own = constant_over(match->inputs[1], scale);
        return own ? std::optional(dispatch(match->op, {match->inputs[0], *own, match->inputs[2]}))
                   : std::nullopt;
    }
    if (depth == 0 || rewriter.uses_of(value) > 1) {
        return std::nullopt;
    }
    for (const auto& [sums, factor] : rewriter.operands_of(value, BinaryKind::multiply)) {
        const auto cast = rewriter.produced_by<Cast>(sums);
        if (const auto own = cast && is_integer(cast->inputs[0].dtype())
                                 ? constant_over(factor, scale)
                                 : std::nullopt) {
            return sums * *own;
        }
    }
    if (const std::optional<Tensor> argument = rewriter.argument_of(value, UnaryKind::relu)) {
        const std::optional<Tensor> inner = divided(rewriter, *argument, scale, depth - 1);
        return inner ? std::optional(relu(*inner)) : std::nullopt;
    }
    const auto terms = rewriter.operands_of(value, BinaryKind::add);
    const auto first =
        terms.empty() ? std::nullopt : divided(rewriter, terms[0][0], scale, depth - 1);
    const auto second = first ? divided(rewriter, terms[0][1], scale, depth - 1) : std::nullopt;
    return second ? std::optional(*first + *second) : std::nullopt;
}

}  // namespace

std::optional<Tensor> fold_output_scale(const Rewriter& rewriter) {
    const std::vector<Tensor>& in = rewriter.inputs;
    const double scale = rewriter.node.as<Quantize>() != nullptr ? number_in(in[1]).value_or(1) : 1;
    if (scale == 1 || scale < 0 || !is_moderate(scale) ||
        !is_8_bit_integer(rewriter.node.type.dtype) || rewriter.produced_by<Dequantize>(in[0])) {
        return std::nullopt;
    }
    const std::optional<Tensor> value = divided(rewriter, in[0], reshape(in[1], {}), 3);
    return value ? std::optional(
                       dispatch(*rewriter.node.op,
                                {*value, Tensor::full(in[1].device(), in[1].type(), 1), in[2]}))
                 : std::nullopt;
}

}  // namespace tandem
