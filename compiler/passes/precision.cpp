// Matmuls always run in 16 bits. Other operators follow their inputs, unless they can leave the
// range that those were in. Each result is cast back to f32, and casts that meet cancel.
#include "passes/passes.hpp"

namespace tandem {
namespace {

using Narrowing = OpTraits::Narrowing;

/// The operator's own rule, and what its operands add: a square or a small divisor can overflow.
Narrowing narrowing_of(const Rewriter& rewriter, Narrowing rule, DType low) {
    const auto* binary = rewriter.node.as<Binary>();
    const bool squares = binary && binary->kind == BinaryKind::multiply &&
                         same_value(rewriter.inputs[0], rewriter.inputs[1]);
    const bool magnifies = binary && binary->kind == BinaryKind::divide &&
                           number_in(rewriter.inputs[1]).value_or(0) < 1;
    if (rewriter.node.type.dtype != DType::f32 || squares || magnifies) {
        return Narrowing::never;
    }
    const auto widening = rewriter.produced_by<Cast>(rewriter.inputs[0]);
    const bool is_narrow_table =
        !is_traced(rewriter.inputs[0]) || (widening && widening->inputs[0].dtype() == low);
    return rule == Narrowing::with_table && is_narrow_table ? Narrowing::always : rule;
}

/// A mask's lowest value would become infinite, and an epsilon zero. A tiny bias may well become
/// that.
bool fits(const Rewriter& rewriter, const Tensor& constant, DType low) {
    const float largest = constant_of(constant)->magnitudes().largest;
    const auto* binary = rewriter.node.as<Binary>();
    const bool is_bias =
        constant.shape().count() > 1 &&
        (rewriter.node.as<Concat>() || (binary && binary->kind == BinaryKind::add));
    return low == DType::bf16
               ? largest < 1e38F
               : largest <= 65504 && (largest >= 0x1p-14F || largest == 0 || is_bias);
}

/// A constant remembers what it was a cast of, for the cross-check to measure the loss.
Tensor narrowed(const Tensor& x, DType low) {
    return is_traced(x)
               ? cast(x, low)
               : tensor_of(x.device(), Constant::derive(backend_of(x.device()), Cast{low},
                                                        {constant_of(x)}, {low, x.shape()}));
}

}  // namespace

std::optional<Tensor> lower_precision(const Rewriter& rewriter, DType low) {
    const OpTraits traits = traits_of(*rewriter.node.op);
    const Narrowing narrowing = narrowing_of(rewriter, traits.narrowing, low);
    if (narrowing == Narrowing::never) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = rewriter.inputs;
    bool follows = false;
    bool all_low = true;
    for (Tensor& input : std::span(inputs).first(std::min(traits.narrowed_inputs, inputs.size()))) {
        if (input.dtype() != DType::f32) {
            continue;
        }
        if (!is_traced(input) && !fits(rewriter, input, low)) {
            return std::nullopt;
        }
        const auto widening = rewriter.produced_by<Cast>(input);
        const bool is_low = widening && widening->inputs[0].dtype() == low;
        follows = follows || is_low;
        all_low = all_low && (is_low || !is_traced(input));
        input = is_low ? widening->inputs[0] : narrowed(input, low);
    }
    if (narrowing == Narrowing::always || (follows && all_low)) {
        return cast(dispatch(*rewriter.node.op, inputs), DType::f32);
    }
    // Whatever a norm is given, its result is small.
    return rewriter.node.as<Norm>() || rewriter.node.as<GroupNorm>()
               ? std::optional(cast(cast(rewriter.unchanged(), low), DType::f32))
               : std::nullopt;
}

}  // namespace tandem
