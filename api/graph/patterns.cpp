#include <algorithm>

#include "graph/passes.hpp"

namespace tandem {
namespace {

/// x * sigmoid(x) and x * hard_sigmoid(x), with the gate as input `side`.
std::optional<Tensor> gated_activation(const Site& site, size_t side) {
    const Node* gate = site.sole_producer(side);
    const Unary* unary = gate != nullptr ? gate->as<Unary>() : nullptr;
    const Tensor& x = site.inputs[1 - side];
    if (unary == nullptr || !is_traced(x) || gate->inputs[0] != Internals::of(x).node) {
        return std::nullopt;
    }
    if (unary->kind == UnaryKind::sigmoid) {
        return silu(x);
    }
    if (unary->kind == UnaryKind::hard_sigmoid && unary->alpha == 1.0F / 6 && unary->beta == 0.5F) {
        return hard_swish(x);
    }
    return std::nullopt;
}

std::optional<Tensor> transposed_operand(const Site& site, const MatMul& op) {
    const Node* producer = site.producer(1);
    const Transpose* transpose = producer != nullptr ? producer->as<Transpose>() : nullptr;
    if (transpose == nullptr) {
        return std::nullopt;
    }
    PerAxis rest = transpose->axes;
    std::swap(rest[-1], rest[-2]);
    if (!std::is_sorted(rest.begin(), rest.end())) {
        return std::nullopt;
    }
    return dispatch(MatMul{!op.transpose_b}, {site.inputs[0], site.tracer.inputs_of(*producer)[0]});
}

}  // namespace

std::optional<Tensor> recognise_patterns(const Site& site) {
    if (const auto* binary = site.node.as<Binary>();
        binary && binary->kind == BinaryKind::multiply) {
        const std::optional<Tensor> found = gated_activation(site, 0);
        return found ? found : gated_activation(site, 1);
    }
    if (const auto* product = site.node.as<MatMul>()) {
        return transposed_operand(site, *product);
    }
    return std::nullopt;
}

}  // namespace tandem
