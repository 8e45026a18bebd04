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
bool is_term(const Site& site, const Tensor& value, double coefficient, const Tensor& x, int power,
             const std::optional<Tensor>& other = {}) {
    const Site::Product product = site.product_of(value, x);
    const auto count = [&](const Tensor& wanted) {
        return std::ranges::count_if(
            product.factors, [&](const Tensor& factor) { return same_value(factor, wanted); });
    };
    return is_near(x, product.coefficient, coefficient) && count(x) == power &&
           (!other || count(*other) == 1) && std::ssize(product.factors) == power + (other ? 1 : 0);
}

/// The x of 1 + x.
std::optional<Tensor> less_one(const Site& site, const Tensor& value) {
    for (const auto& [x, one] : site.operands_of(value, BinaryKind::add)) {
        if (number_in(one) == 1.0) {
            return x;
        }
    }
    return std::nullopt;
}

/// The x of x / sqrt(2).
std::optional<Tensor> input_of_erf(const Site& site, const Tensor& argument) {
    const auto made = site.made_by<Binary>(argument);
    for (const Tensor& x : made ? made->inputs : std::vector<Tensor>{}) {
        if (is_traced(x) && is_term(site, argument, std::numbers::sqrt2 / 2, x, 1)) {
            return x;
        }
    }
    return std::nullopt;
}

/// The x of sqrt(2 / pi) (x + 0.044715 x^3), or of that with x taken out of the brackets.
std::optional<Tensor> input_of_tanh(const Site& site, const Tensor& argument) {
    constexpr double outer = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double inner = 0.044715;
    const std::vector<Tensor> factors = site.product_of(argument).factors;
    for (const Tensor& sum : factors) {
        for (const auto& [x, cube] : site.operands_of(sum, BinaryKind::add)) {
            if (is_traced(x) && is_term(site, cube, inner, x, 3) &&
                is_term(site, argument, outer, sum, 1)) {
                return x;
            }
        }
        const std::optional<Tensor> square = less_one(site, sum);
        for (const Tensor& x : factors) {
            if (square && is_term(site, *square, inner, x, 2) &&
                is_term(site, argument, outer, x, 1, sum)) {
                return x;
            }
        }
    }
    return std::nullopt;
}

/// x (1 + f) / 2, with its factors in any order.
std::optional<Tensor> as_gelu(const Site& site, const Tensor& whole) {
    for (const Tensor& gate : site.product_of(whole).factors) {
        const std::optional<Tensor> curve = less_one(site, gate);
        const auto made = curve ? site.made_by<Unary>(*curve) : std::nullopt;
        if (!made || (made->op.kind != UnaryKind::erf && made->op.kind != UnaryKind::tanh)) {
            continue;
        }
        const bool exact = made->op.kind == UnaryKind::erf;
        const std::optional<Tensor> x =
            (exact ? input_of_erf : input_of_tanh)(site, made->inputs[0]);
        if (x && x->type() == whole.type() && is_term(site, whole, 0.5, *x, 1, gate)) {
            return exact ? gelu(*x) : gelu_tanh(*x);
        }
    }
    return std::nullopt;
}

/// x * sigmoid(x) and x * hard_sigmoid(x).
std::optional<Tensor> as_gated(const Site& site, const Tensor& whole) {
    for (const auto& [x, gate] : site.operands_of(whole, BinaryKind::multiply)) {
        const auto made = site.made_only_by<Unary>(gate);
        if (!made || !same_value(made->inputs[0], x)) {
            continue;
        }
        if (made->op.kind == UnaryKind::sigmoid) {
            return silu(x);
        }
        if (made->op == Unary{UnaryKind::hard_sigmoid, 1.0F / 6, 0.5F} && x.dtype() != DType::f64) {
            return hard_swish(x);
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<Tensor> recognise_activations(const Site& site) {
    const auto* op = site.node.as<Binary>();
    if (op == nullptr || (op->kind != BinaryKind::multiply && op->kind != BinaryKind::divide)) {
        return std::nullopt;
    }
    const Tensor whole = site.unchanged();
    const std::optional<Tensor> gated = as_gated(site, whole);
    return gated ? gated : as_gelu(site, whole);
}

}  // namespace tandem
