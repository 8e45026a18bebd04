// Attention reads its heads wherever they are, so the copies that models make to lay them out can
// go.
#include <algorithm>

#include "functions/axes.hpp"
#include "passes/passes.hpp"
#include "passes/route.hpp"

namespace tandem {
namespace {

/// x W + b, with constant W and b.
struct Linear {
    Match<MatMul> product;
    Tensor bias;
    const Node* node;
};

std::optional<Linear> projection_in(const Rewriter& rewriter, const Route& route) {
    Tensor value = route.source;
    std::optional<Tensor> bias;
    for (const auto& [sums, addend] : rewriter.operands_of(route.source, BinaryKind::add)) {
        if (!is_traced(addend) && sums.shape() == value.shape() &&
            operand_shape_of(addend.shape(), sums.shape()) == OperandShape::row) {
            value = sums;
            bias = flattened(addend);
        }
    }
    const auto product = route.shared ? std::nullopt : rewriter.produced_only_by<MatMul>(value);
    if (!product || is_traced(product->inputs[1]) || product->inputs[1].shape().rank() != 2) {
        return std::nullopt;
    }
    return Linear{*product,
                  bias ? *bias
                       : Tensor::full(product->inputs[1].device(),
                                      {value.dtype(), {value.shape()[-1]}}, -0.0),
                  rewriter.tracer.producer(value)};
}

/// Queries, keys and values that are projections of one tensor come from one wider product.
std::optional<Tensor> with_one_projection(const Rewriter& rewriter, Attention op,
                                          const std::vector<Route>& routes) {
    std::vector<Linear> parts;
    std::vector<Tensor> weights;
    std::vector<Tensor> biases;
    int64_t width = 0;
    for (const Route& route : routes) {
        const std::optional<Linear> part = projection_in(rewriter, route);
        if (!part) {
            return std::nullopt;
        }
        parts.push_back(*part);
        if (!same_value(part->product.inputs[0], parts[0].product.inputs[0]) ||
            part->product.op != parts[0].product.op) {
            return std::nullopt;
        }
        weights.push_back(part->product.inputs[1]);
        biases.push_back(part->bias);
        width += route.source.shape()[-1];
    }
    for (int64_t i = 0, offset = 0; i < 3; ++i) {
        const Shape& shape = routes[i].source.shape();
        op.views[i] = view_along(routes[i], {shape.count() / shape[-1], width, offset, shape[-1]});
        offset += shape[-1];
        if (!op.views[i]) {
            return std::nullopt;
        }
    }

    const Match<MatMul>& first = parts[0].product;
    rewriter.tracer.set_name(parts[0].node->name);
    rewriter.tracer.set_origin(parts[0].node->origin);
    const Tensor all =
        dispatch(first.op, {first.inputs[0], concat(weights, first.op.transpose_b ? 0 : 1)}) +
        concat(biases, 0);
    rewriter.tracer.set_name(rewriter.node.name);
    rewriter.tracer.set_origin(rewriter.node.origin);
    std::vector<Tensor> inputs = rewriter.inputs;
    std::fill_n(inputs.begin(), 3, all);
    return dispatch(op, inputs);
}

std::optional<Tensor> with_rows_in_place(const Rewriter& rewriter, UpdateRows op) {
    const Route route = route_to(rewriter, rewriter.inputs[1]);
    op.view =
        route.moves.empty() || route.heads.count() == 0 ? std::nullopt : view_in_source(route);
    return op.view
               ? std::optional(dispatch(op, {rewriter.inputs[0], route.source, rewriter.inputs[2]}))
               : std::nullopt;
}

/// A tensor whose rows were [inner][outer] before they became [outer][inner].
struct Swap {
    Tensor before;
    int64_t outer;
    int64_t inner;
};

std::optional<Swap> swap_in(const Rewriter& rewriter, const Tensor& value) {
    const auto reshaped = rewriter.produced_only_by<Reshape>(value);
    const Tensor& moved = reshaped ? reshaped->inputs[0] : value;
    const auto match = rewriter.produced_only_by<Transpose>(moved);
    if (!match || moved.shape().rank() < 3 || value.shape().rank() == 0 ||
        value.shape().count() == 0) {
        return std::nullopt;
    }
    Axes swapped = axis_range(0, moved.shape().rank());
    std::swap(swapped[0], swapped[1]);
    const bool whole_rows = axes_from(moved.shape(), 2).count() == value.shape()[-1];
    return match->op.axes == PerAxis(swapped) && whole_rows
               ? std::optional(Swap{match->inputs[0], moved.shape()[0], moved.shape()[1]})
               : std::nullopt;
}

}  // namespace

std::optional<Tensor> view_heads(const Rewriter& rewriter) {
    if (const auto* update = rewriter.node.as<UpdateRows>(); update && !update->view) {
        return with_rows_in_place(rewriter, *update);
    }
    const auto* given = rewriter.node.as<Attention>();
    if (given == nullptr || rewriter.node.type.shape.count() == 0) {
        return std::nullopt;
    }
    std::vector<Route> routes;
    for (const Tensor& heads : std::span(rewriter.inputs).first(3)) {
        routes.push_back(route_to(rewriter, heads));
    }
    if (std::optional<Tensor> merged = with_one_projection(rewriter, *given, routes)) {
        return merged;
    }
    Attention op = *given;
    std::vector<Tensor> inputs = rewriter.inputs;
    for (size_t i = 0; i < routes.size(); ++i) {
        op.views[i] = routes[i].moves.empty() ? std::nullopt : view_in_source(routes[i]);
        inputs[i] = op.views[i] ? routes[i].source : inputs[i];
    }
    return dispatch(op, inputs);
}

std::optional<Tensor> swap_rows_late(const Rewriter& rewriter) {
    const bool multiplies = rewriter.node.as<MatMul>() != nullptr;
    for (size_t side = 0; side < (rewriter.node.as<Binary>() ? 2 : multiplies ? 1 : 0); ++side) {
        const std::optional<Swap> swap = swap_in(rewriter, rewriter.inputs[side]);
        const Shape& other = rewriter.inputs[1 - side].shape();
        if (swap && !is_traced(rewriter.inputs[1 - side]) &&
            (multiplies ? other.rank() == 2
                        : other.rank() <= 1 &&
                              rewriter.inputs[side].shape() == rewriter.node.type.shape)) {
            std::vector<Tensor> inputs = rewriter.inputs;
            inputs[side] = reshape(swap->before, {swap->inner, swap->outer, -1});
            return reshape(transpose(dispatch(*rewriter.node.op, inputs), {1, 0, 2}),
                           rewriter.node.type.shape);
        }
    }
    return std::nullopt;
}

}  // namespace tandem
