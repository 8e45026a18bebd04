// Products always run in 16 bits. Other operators follow their inputs, unless they can leave the
// range that those were in. Each result is cast back to f32, and casts that meet cancel.
#include "passes/passes.hpp"

namespace tandem {
namespace {

enum class Policy { keep, follow, always };

Policy policy_of(const Site& site) {
    const Overloaded policy{
        [](const Unary& op) {
            const bool grows = op.kind == UnaryKind::exp || op.kind == UnaryKind::expm1 ||
                               op.kind == UnaryKind::sinh || op.kind == UnaryKind::cosh ||
                               op.kind == UnaryKind::tan;
            return grows || op.kind == UnaryKind::log || op.kind == UnaryKind::log1p ||
                           facts_of(op.kind).domain == Domain::pixels
                       ? Policy::keep
                       : Policy::follow;
        },
        [&](const Binary& op) {
            const bool squares =
                op.kind == BinaryKind::multiply && same_value(site.inputs[0], site.inputs[1]);
            const bool divides =
                op.kind == BinaryKind::divide && number_in(site.inputs[1]).value_or(0) < 1;
            return squares || divides || op.kind == BinaryKind::power ||
                           facts_of(op.kind).domain == Domain::pixels
                       ? Policy::keep
                       : Policy::follow;
        },
        [](const Reduce& op) {
            return op.kind == ReduceKind::sum || op.kind == ReduceKind::prod ? Policy::keep
                                                                             : Policy::follow;
        },
        [&](const Gather&) { return is_traced(site.inputs[0]) ? Policy::follow : Policy::always; },
        []<class Other>(const Other&) {
            return one_of<Other, MatMul, Conv, Attention> ? Policy::always
                   : one_of<Other, Cast, Bitcast, Dequantize, Scan, Scatter, ImageOp, Custom>
                       ? Policy::keep
                       : Policy::follow;
        }};
    return std::visit(policy, *site.node.op);
}

/// Masks, interpolation weights and a convolution's bias, which batch norm can make large, stay
/// f32.
size_t narrowed_inputs(const Node& node) {
    return node.as<Attention>()  ? 3
           : node.as<Conv>()     ? 2
           : node.as<Resample>() ? 1
                                 : node.inputs.size();
}

/// A mask's lowest value would become infinite, and an epsilon zero. A tiny bias may well become
/// that.
bool fits(const Site& site, const Tensor& constant, DType low) {
    const float largest = constant_of(constant)->magnitudes().largest;
    const auto* binary = site.node.as<Binary>();
    const bool is_bias = constant.shape().count() > 1 &&
                         (site.node.as<Concat>() || (binary && binary->kind == BinaryKind::add));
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

std::optional<Tensor> lower_precision(const Site& site, DType low) {
    const Policy policy = site.node.type.dtype == DType::f32 ? policy_of(site) : Policy::keep;
    if (policy == Policy::keep) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = site.inputs;
    bool follows = false;
    bool all_low = true;
    for (Tensor& input : std::span(inputs).first(narrowed_inputs(site.node))) {
        if (input.dtype() != DType::f32) {
            continue;
        }
        if (!is_traced(input) && !fits(site, input, low)) {
            return std::nullopt;
        }
        const auto widening = site.made_by<Cast>(input);
        const bool is_low = widening && widening->inputs[0].dtype() == low;
        follows = follows || is_low;
        all_low = all_low && (is_low || !is_traced(input));
        input = is_low ? widening->inputs[0] : narrowed(input, low);
    }
    if (policy == Policy::always || (follows && all_low)) {
        return cast(dispatch(*site.node.op, inputs), DType::f32);
    }
    // Whatever a norm is given, its result is small.
    return site.node.as<Norm>() ? std::optional(cast(cast(site.unchanged(), low), DType::f32))
                                : std::nullopt;
}

}  // namespace tandem
