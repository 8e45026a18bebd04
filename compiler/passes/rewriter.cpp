#include "passes/rewriter.hpp"

#include "functions/axes.hpp"

namespace tandem {
namespace {

void add_factors(const Rewriter& rewriter, const Tensor& value, const std::optional<Tensor>& whole,
                 int depth, Rewriter::Product& product) {
    if (const std::optional<double> number = number_in(value)) {
        product.coefficient *= *number;
        return;
    }
    const auto match = depth > 0 && !(whole && same_value(value, *whole))
                           ? rewriter.produced_by<Binary>(value)
                           : std::nullopt;
    if (match && match->op.kind == BinaryKind::multiply) {
        add_factors(rewriter, match->inputs[0], whole, depth - 1, product);
        add_factors(rewriter, match->inputs[1], whole, depth - 1, product);
    } else if (match && match->op.kind == BinaryKind::divide && number_in(match->inputs[1])) {
        product.coefficient /= *number_in(match->inputs[1]);
        add_factors(rewriter, match->inputs[0], whole, depth - 1, product);
    } else {
        product.factors.push_back(value);
    }
}

}  // namespace

int Rewriter::uses_of(const Tensor& value) const {
    const NodeId own = Internals::of(value).node;
    return is_traced(value) && own < uses.size() ? uses[own] : 0;
}

std::optional<Tensor> Rewriter::argument_of(const Tensor& value, UnaryKind kind) const {
    const auto match = produced_by<Unary>(value);
    return match && match->op.kind == kind ? std::optional(match->inputs[0]) : std::nullopt;
}

std::vector<std::array<Tensor, 2>> Rewriter::operands_of(const Tensor& value,
                                                         BinaryKind kind) const {
    const auto match = produced_by<Binary>(value);
    if (!match || match->op.kind != kind) {
        return {};
    }
    std::vector<std::array<Tensor, 2>> orders{{match->inputs[0], match->inputs[1]}};
    if (kind == BinaryKind::add || kind == BinaryKind::multiply) {
        orders.push_back({match->inputs[1], match->inputs[0]});
    }
    return orders;
}

Rewriter::Product Rewriter::product_of(const Tensor& value,
                                       const std::optional<Tensor>& whole) const {
    constexpr int deepest = 4;
    Product product;
    add_factors(*this, value, whole, deepest, product);
    return product;
}

bool same_value(const Tensor& a, const Tensor& b) {
    return is_traced(a) && is_traced(b) && Internals::of(a).node == Internals::of(b).node;
}

std::optional<double> number_in(const Tensor& value) {
    if (is_traced(value) || value.shape().count() != 1 || !is_float(value.dtype())) {
        return std::nullopt;
    }
    if (value.dtype() != DType::f32) {
        return as(value, DType::f64).to_vector<double>()[0];
    }
    float number = 0;
    value.read_bytes(std::as_writable_bytes(std::span(&number, 1)));
    return number;
}

}  // namespace tandem
