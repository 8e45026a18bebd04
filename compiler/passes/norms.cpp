#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

std::optional<Match<Reduce>> mean_in(const Rewriter& rewriter, const Tensor& value) {
    const auto match = rewriter.produced_by<Reduce>(value);
    return match && match->op.kind == ReduceKind::mean && match->op.first < match->op.last
               ? match
               : std::nullopt;
}

/// The x of x - mean(x).
std::optional<Tensor> before_centring(const Rewriter& rewriter, const Tensor& value,
                                      const Reduce& axes) {
    for (const auto& [x, centre] : rewriter.operands_of(value, BinaryKind::subtract)) {
        if (const auto match = mean_in(rewriter, centre);
            match && match->op == axes && same_value(match->inputs[0], x)) {
            return x;
        }
    }
    return std::nullopt;
}

/// x / root, where the root is sqrt(mean(x * x) + epsilon).
std::optional<Tensor> as_norm(const Rewriter& rewriter, const Tensor& x, const Tensor& root) {
    const std::optional<Tensor> square = rewriter.argument_of(root, UnaryKind::sqrt);
    for (const auto& [variance, epsilon] :
         rewriter.operands_of(square.value_or(root), BinaryKind::add)) {
        const auto average =
            square && number_in(epsilon) ? mean_in(rewriter, variance) : std::nullopt;
        const auto squared = average
                                 ? rewriter.operands_of(average->inputs[0], BinaryKind::multiply)
                                 : std::vector<std::array<Tensor, 2>>{};
        if (squared.empty() || !same_value(squared[0][0], x) || !same_value(squared[0][1], x) ||
            x.type() != rewriter.node.type) {
            continue;
        }
        const Reduce& axes = average->op;
        const std::optional<Tensor> uncentred = before_centring(rewriter, x, axes);
        const Norm op{uncentred.has_value(), static_cast<float>(*number_in(epsilon))};
        const Shape& shape = x.shape();
        const Tensor rows =
            reshape(uncentred.value_or(x), joined({axes_between(shape, 0, axes.first),
                                                   {count_between(shape, axes.first, axes.last)},
                                                   axes_from(shape, axes.last)}));
        return reshape(move_axis(dispatch(op, {move_axis(rows, axes.first, -1)}), -1, axes.first),
                       shape);
    }
    return std::nullopt;
}

/// A scale for each column, and then a bias, become the norm's own.
std::optional<Tensor> with_parameter(const Rewriter& rewriter, const Tensor& whole,
                                     BinaryKind kind) {
    for (const auto& [x, row] : rewriter.operands_of(whole, kind)) {
        auto norm = rewriter.produced_only_by<Norm>(x);
        if (norm && norm->inputs.size() == (kind == BinaryKind::multiply ? 1 : 2) &&
            x.type() == whole.type() &&
            operand_shape_of(row.shape(), x.shape()) == OperandShape::row) {
            norm->inputs.push_back(flattened(row));
            rewriter.tracer.set_name(rewriter.tracer.producer(x)->name);
            return dispatch(norm->op, norm->inputs);
        }
    }
    return std::nullopt;
}

/// A norm works in f32 by itself, so it needs no casts to that and back.
std::optional<Tensor> without_casts(const Rewriter& rewriter) {
    const auto norm = rewriter.produced_only_by<Norm>(rewriter.inputs[0]);
    const auto widening = norm ? rewriter.produced_by<Cast>(norm->inputs[0]) : std::nullopt;
    const bool undone = widening && widening->inputs[0].type() == rewriter.node.type &&
                        is_16_bit_float(rewriter.node.type.dtype) &&
                        norm->inputs[0].dtype() == DType::f32 && norm->inputs.size() == 1;
    return undone ? std::optional(dispatch(norm->op, widening->inputs)) : std::nullopt;
}

}  // namespace

std::optional<Tensor> recognise_norms(const Rewriter& rewriter) {
    if (rewriter.node.as<Cast>() != nullptr) {
        return without_casts(rewriter);
    }
    const auto* op = rewriter.node.as<Binary>();
    if (op == nullptr || widened(rewriter.node.type.dtype) != DType::f32) {
        return std::nullopt;
    }
    if (op->kind == BinaryKind::divide) {
        return as_norm(rewriter, rewriter.inputs[0], rewriter.inputs[1]);
    }
    const Tensor whole = rewriter.unchanged();
    for (const auto& [x, inverse] : rewriter.operands_of(whole, BinaryKind::multiply)) {
        for (const auto& [one, root] : rewriter.operands_of(inverse, BinaryKind::divide)) {
            if (std::optional<Tensor> norm =
                    number_in(one) == 1.0 ? as_norm(rewriter, x, root) : std::nullopt) {
                return norm;
            }
        }
    }
    return op->kind == BinaryKind::multiply || op->kind == BinaryKind::add
               ? with_parameter(rewriter, whole, op->kind)
               : std::nullopt;
}

}  // namespace tandem
