#include "functions/attention_parts.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

/// Whether a value is one half of each row of x.
bool is_half_of(const Rewriter& rewriter, const Tensor& value, const Tensor& x, int64_t which) {
    const Tensor wanted = part(x, -1, which * x.shape()[-1] / 2, (which + 1) * x.shape()[-1] / 2);
    const auto found = rewriter.produced_by<Slice>(value);
    const auto expected = rewriter.produced_by<Slice>(wanted);
    // Slices of slices have been joined, so x may no longer be the input.
    const auto outer = rewriter.produced_by<Slice>(x);
    if (!found || !expected) {
        return false;
    }
    return found->op == expected->op &&
           (same_value(found->inputs[0], x) ||
            (outer && outer->op.starts == filled(4, 0) && outer->op.steps == filled(4, 1) &&
             same_value(found->inputs[0], outer->inputs[0])));
}

/// Whether a value is x's second half, negated, and then its first.
bool is_turned(const Rewriter& rewriter, const Tensor& value, const Tensor& x) {
    const auto halves = rewriter.produced_by<Concat>(value);
    if (!halves || halves->op.axis != 3 || halves->inputs.size() != 2 || value.type() != x.type() ||
        x.shape()[3] % 2 != 0) {
        return false;
    }
    const std::optional<Tensor> second =
        rewriter.argument_of(halves->inputs[0], UnaryKind::negative);
    return second && is_half_of(rewriter, *second, x, 1) &&
           is_half_of(rewriter, halves->inputs[1], x, 0);
}

}  // namespace

std::optional<Tensor> recognise_rotary(const Rewriter& rewriter) {
    const auto* op = rewriter.node.as<Binary>();
    const TensorType& type = rewriter.node.type;
    if (op == nullptr || op->kind != BinaryKind::add || type.shape.rank() != 4 ||
        widened(type.dtype) != DType::f32) {
        return std::nullopt;
    }
    for (const auto& [x, cosines] :
         rewriter.operands_of(rewriter.inputs[0], BinaryKind::multiply)) {
        for (const auto& [turned, sines] :
             rewriter.operands_of(rewriter.inputs[1], BinaryKind::multiply)) {
            if (x.type() == type && cosines.type() == sines.type() &&
                is_rotary_table(cosines.shape(), type.shape) &&
                with_rank(cosines.shape(), 4)[3] == type.shape[3] &&
                is_turned(rewriter, turned, x)) {
                return rotated_heads(x, cosines, sines, type.shape[3] / 2, false);
            }
        }
    }
    return std::nullopt;
}

}  // namespace tandem
