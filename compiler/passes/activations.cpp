#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/passes.hpp"

namespace tandem {
namespace {

/// Whether a coefficient is a known constant, as nearly as the type can hold it.
bool is_near(const Tensor& x, double value, double wanted) {
    const double slack = x.dtype() == DType::bf16  ? 8e-3
                         : x.dtype() == DType::f16 ? 1e-3
                         : x.dtype() == DType::f32 ? 1e-6
                                                   : 1e-15;
    return std::abs(value - wanted) <= slack * wanted;
}

/// Whether a product is `coefficient` times a power of x, and times `other` if that is given.
bool is_term(const Rewriter& rewriter, const Tensor& value, double coefficient, const Tensor& x,
             int power, const std::optional<Tensor>& other = {}) {
    const Rewriter::Product product = rewriter.product_of(value, x);
    const auto count = [&](const Tensor& wanted) {
        return std::ranges::count_if(
            product.factors, [&](const Tensor& factor) { return same_value(factor, wanted); });
    };
    return is_near(x, product.coefficient, coefficient) && count(x) == power &&
           (!other || count(*other) == 1) && std::ssize(product.factors) == power + (other ? 1 : 0);
}

/// The x of 1 + x.
std::optional<Tensor> less_one(const Rewriter& rewriter, const Tensor& value) {
    for (const auto& [x, one] : rewriter.operands_of(value, BinaryKind::add)) {
        if (number_in(one) == 1.0) {
            return x;
        }
    }
    return std::nullopt;
}

/// The x of x / sqrt(2).
std::optional<Tensor> input_of_erf(const Rewriter& rewriter, const Tensor& argument) {
    const auto match = rewriter.produced_by<Binary>(argument);
    for (const Tensor& x : match ? match->inputs : std::vector<Tensor>{}) {
        if (is_traced(x) && is_term(rewriter, argument, std::numbers::sqrt2 / 2, x, 1)) {
            return x;
        }
    }
    return std::nullopt;
}

/// The x of sqrt(2 / pi) (x + 0.044715 x^3), or of that with x taken out of the brackets.
std::optional<Tensor> input_of_tanh(const Rewriter& rewriter, const Tensor& argument) {
    constexpr double outer = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double inner = 0.044715;
    const std::vector<Tensor> factors = rewriter.product_of(argument).factors;
    for (const Tensor& sum : factors) {
        for (const auto& [x, cube] : rewriter.operands_of(sum, BinaryKind::add)) {
            if (is_traced(x) && is_term(rewriter, cube, inner, x, 3) &&
                is_term(rewriter, argument, outer, sum, 1)) {
                return x;
            }
        }
        const std::optional<Tensor> square = less_one(rewriter, sum);
        for (const Tensor& x : factors) {
            if (square && is_term(rewriter, *square, inner, x, 2) &&
                is_term(rewriter, argument, outer, x, 1, sum)) {
                return x;
            }
        }
    }
    return std::nullopt;
}

/// x (1 + f) / 2, with its factors in any order.
std::optional<Tensor> as_gelu(const Rewriter& rewriter, const Tensor& whole) {
    for (const Tensor& gate : rewriter.product_of(whole).factors) {
        const std::optional<Tensor> curve = less_one(rewriter, gate);
        const auto match = curve ? rewriter.produced_by<Unary>(*curve) : std::nullopt;
        if (!match || (match->op.kind != UnaryKind::erf && match->op.kind != UnaryKind::tanh)) {
            continue;
        }
        const bool exact = match->op.kind == UnaryKind::erf;
        const std::optional<Tensor> x =
            (exact ? input_of_erf : input_of_tanh)(rewriter, match->inputs[0]);
        if (x && x->type() == whole.type() && is_term(rewriter, whole, 0.5, *x, 1, gate)) {
            return exact ? gelu(*x) : gelu_tanh(*x);
        }
    }
    return std::nullopt;
}

/// x * sigmoid(x) and x * hard_sigmoid(x).
std::optional<Tensor> as_gated(const Rewriter& rewriter, const Tensor& whole) {
    for (const auto& [x, gate] : rewriter.operands_of(whole, BinaryKind::multiply)) {
        const auto match = rewriter.produced_only_by<Unary>(gate);
        if (!match || !same_value(match->inputs[0], x)) {
            continue;
        }
        if (match->op.kind == UnaryKind::sigmoid) {
            return silu(x);
        }
        if (match->op == Unary{UnaryKind::hard_sigmoid, 1.0F / 6, 0.5F} &&
            x.dtype() != DType::f64) {
            return hard_swish(x);
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<Tensor> recognise_activations(const Rewriter& rewriter) {
    const auto* op = rewriter.node.as<Binary>();
    if (op == nullptr || (op->kind != BinaryKind::multiply && op->kind != BinaryKind::divide)) {
        return std::nullopt;
    }
    const Tensor whole = rewriter.unchanged();
    const std::optional<Tensor> gated = as_gated(rewriter, whole);
    return gated ? gated : as_gelu(rewriter, whole);
}

}  // namespace tandem
