#include <algorithm>
#include <cmath>

#include "graph/passes.hpp"

namespace tandem {
namespace {

/// An infinite factor would meet zero weights and make NaN where the model has none.
bool is_safe_factor(const Tensor& operand, bool divides) {
    const std::vector<float> values = operand.to_vector<float>();
    return std::all_of(values.begin(), values.end(),
                       [&](float value) { return std::isfinite(divides ? 1 / value : value); });
}

/// The convolution is input `side` of the node.
std::optional<Tensor> fold_side(const Site& site, BinaryKind kind, size_t side) {
    const Node* conv = site.sole_producer(side);
    const Tensor& operand = site.inputs[1 - side];
    const bool shifts = kind == BinaryKind::add || (kind == BinaryKind::subtract && side == 0);
    const bool scales = kind == BinaryKind::multiply || (kind == BinaryKind::divide && side == 0);
    if (conv == nullptr || conv->as<Conv>() == nullptr || is_traced(operand) ||
        !(shifts || scales)) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = site.tracer.inputs_of(*conv);
    const std::optional<Reach> reach = reach_of(operand.shape(), conv->type.shape);
    if (!reach || *reach == Reach::whole || is_traced(inputs[1]) || is_traced(inputs[2]) ||
        !is_safe_factor(operand, kind == BinaryKind::divide)) {
        return std::nullopt;
    }
    Shape per_output = filled(inputs[1].shape().rank(), 1);
    per_output[0] = operand.shape().count();
    inputs[2] = dispatch(Binary{kind}, {inputs[2], reshape(operand, {per_output[0]})});
    if (scales) {
        inputs[1] = dispatch(Binary{kind}, {inputs[1], reshape(operand, per_output)});
    }
    site.tracer.set_name(conv->name);
    return dispatch(*conv->op, inputs);
}

const Node* fusable_producer(const Site& site, size_t side) {
    const Node* producer = site.sole_producer(side);
    const bool fusable = producer != nullptr && (producer->as<Conv>() || producer->as<MatMul>()) &&
                         producer->type == site.node.type &&
                         producer->epilogue.size() < max_epilogue_steps;
    return fusable ? producer : nullptr;
}

/// The product is recorded again where the step was, since the step's operand exists by then.
std::optional<Tensor> fuse_side(const Site& site, size_t side) {
    const Node* product = fusable_producer(site, side);
    if (product == nullptr) {
        return std::nullopt;
    }
    std::vector<Tensor> inputs = site.tracer.inputs_of(*product);
    Epilogue epilogue = product->epilogue;
    if (const auto* unary = site.node.as<Unary>()) {
        epilogue.emplace_back(*unary);
    } else {
        const Tensor& operand = site.inputs[1 - side];
        const std::optional<Reach> reach = reach_of(operand.shape(), product->type.shape);
        if (!reach) {
            return std::nullopt;
        }
        epilogue.emplace_back(
            Combine{site.node.as<Binary>()->kind, inputs.size(), *reach, side == 1});
        inputs.push_back(operand);
    }
    site.tracer.set_name(product->name);
    return site.tracer.record(*product->op, inputs, epilogue);
}

}  // namespace

std::optional<Tensor> fold_into_weights(const Site& site) {
    const auto* binary = site.node.as<Binary>();
    if (binary == nullptr) {
        return std::nullopt;
    }
    const std::optional<Tensor> folded = fold_side(site, binary->kind, 0);
    return folded ? folded : fold_side(site, binary->kind, 1);
}

std::optional<Tensor> fuse_epilogue(const Site& site) {
    if (site.node.as<Unary>() != nullptr) {
        return fuse_side(site, 0);
    }
    if (site.node.as<Binary>() == nullptr) {
        return std::nullopt;
    }
    // Of two products the later one is taken, whose own input is still in cache.
    const size_t later = site.node.inputs[1] > site.node.inputs[0] ? 1 : 0;
    const std::optional<Tensor> fused = fuse_side(site, later);
    return fused ? fused : fuse_side(site, 1 - later);
}

}  // namespace tandem
