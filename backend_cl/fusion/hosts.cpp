#include "fusion/hosts.hpp"

#include <algorithm>

#include "operators/variants.hpp"

namespace tandem::opencl {
namespace {

/// Up to this many elements, a launch costs more than a transposition's scattered reads do.
constexpr int64_t few_to_transpose = 1 << 19;

bool has_floats(const Node& node) { return widened(node.type.dtype) == DType::f32; }

/// Whether a product's A is a plain matrix of whole quads, and few work-groups read each part of
/// it.
bool is_narrow_product(const CLContext& context, const Graph& graph, const Node& node) {
    constexpr int64_t most_columns = 128;
    const std::vector<TensorType> inputs = graph.input_types(node);
    bool is_plain = node.as<MatMul>() != nullptr && inputs[1].shape.rank() == 2;
    if (const auto* conv = node.as<Conv>(); conv && conv->options.layout == Layout::channels_last) {
        is_plain = is_pointwise(conv->geometry(inputs)) && conv->options.groups == 1;
    }
    const Shape& a = inputs[0].shape;
    return is_plain && widened(inputs[0].dtype) == DType::f32 && a[-1] % 4 == 0 &&
           node.type.shape[-1] <= most_columns && a.count() > a[-1] * context.tuning.gemv_rows &&
           a.count() >= 4 * context.matrix_unit->few_to_copy();
}

}  // namespace

bool is_large_transposition(const Graph& graph, const Node& node) {
    if (node.as<Transpose>() == nullptr || node.type.shape.count() <= few_to_transpose) {
        return false;
    }
    const std::vector<TensorType> inputs = graph.input_types(node);
    return suits_tiles(regions_of({*node.op, inputs, node.type})[0]);
}

bool takes_store_hook(const Graph& graph, const Node& host) {
    if (!host.op) {
        return false;
    }
    const TensorType& input = graph.nodes[host.inputs[0]].type;
    const bool multiplies =
        has_tiled_product(input.dtype) && host.type.dtype != DType::i32 && input.shape.count() > 0;
    const Overloaded takes{
        [&](const MatMul&) { return multiplies; },
        [&](const Conv& op) { return multiplies && op.options.layout == Layout::channels_last; },
        [&](const Pool& op) {
            return has_floats(host) && op.options.layout == Layout::channels_last;
        },
        [&](const Transpose&) { return has_floats(host) && is_large_transposition(graph, host); },
        [&]<class Other>(const Other&) {
            return one_of<Other, Norm, GroupNorm, Softmax> && has_floats(host);
        }};
    return std::visit(takes, *host.op);
}

bool gains_by_load_hook(const CLContext& context, const Graph& graph, const Node& host,
                        std::span<const NodeId> steps, bool has_other_results) {
    // These have few work-items, which must have all their loads under way together.
    const auto looks_up = [&](NodeId id) {
        return graph.nodes[id].as<Resample>() != nullptr || graph.nodes[id].as<Gather>() != nullptr;
    };
    if (host.as<Reduce>() != nullptr &&
        (steps.size() > 8 || std::ranges::any_of(steps, looks_up))) {
        return false;
    }
    if (host.as<Reduce>() != nullptr || host.as<Norm>() != nullptr ||
        host.as<Softmax>() != nullptr) {
        return has_floats(host) && host.type.shape.rank() > 0;
    }
    // Tensor cores would wait for more arithmetic than a scale, a shift and a clamp.
    size_t arithmetic = 0;
    for (const NodeId id : steps) {
        const Node& step = graph.nodes[id];
        const auto* unary = step.as<Unary>();
        arithmetic +=
            unary != nullptr && unary->kind != UnaryKind::relu && unary->kind != UnaryKind::clip ? 4
            : traits_of(*step.op).computes() ? 1 + step.epilogue.size()
                                             : 0;
    }
    const auto is_quick = [&](NodeId id) {
        const Node& step = graph.nodes[id];
        const auto* transpose = step.as<Transpose>();
        return transpose != nullptr
                   ? transpose->axes[-1] == transpose->axes.rank() - 1
                   : traits_of(*step.op).is_elementwise || traits_of(*step.op).is_view;
    };
    return !has_other_results && steps.size() <= 8 && std::ranges::all_of(steps, is_quick) &&
           is_narrow_product(context, graph, host) &&
           (arithmetic <= 4 || context.matrix_unit->few_to_copy() == 0);
}

}  // namespace tandem::opencl
