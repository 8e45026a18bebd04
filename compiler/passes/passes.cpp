#include "passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace tandem {
namespace {

/// Each node gets the first replacement that one of the rules gives.
Graph rewrite(const Graph& graph, const Device& host, std::initializer_list<Rule> rules) {
    std::vector<TensorType> input_types;
    for (NodeId id = 0; id < graph.input_count; ++id) {
        input_types.push_back(graph.nodes[id].type);
    }
    const auto tracer = Tracer::start(host, input_types, Tracer::Constants::shared);
    const std::vector<int> old_uses = use_counts(graph);
    std::vector<int> uses;
    std::vector<Tensor> values = tracer->inputs();

    for (const Node& node : std::span(graph.nodes).subspan(graph.input_count)) {
        if (node.constant) {
            values.push_back(tensor_of(host, node.constant));
            continue;
        }
        tracer->set_name(node.name);
        tracer->set_origin(node.origin);
        const Rewriter rewriter{*tracer, node, values_at(values, node.inputs), uses};
        std::optional<Tensor> replacement;
        for (const Rule& rule : rules) {
            replacement = replacement ? replacement : rule(rewriter);
        }
        const Tensor value = replacement ? *replacement : rewriter.unchanged();
        if (is_traced(value)) {
            // A node that turned into one of its inputs has taken over one of that input's uses.
            const bool is_input = std::ranges::any_of(
                rewriter.inputs, [&](const Tensor& x) { return same_value(x, value); });
            const NodeId id = Internals::of(value).node;
            uses.resize(std::max(uses.size(), id + 1));
            uses[id] += old_uses[values.size()] - (is_input ? 1 : 0);
        }
        values.push_back(value);
    }
    return tracer->finish(values_at(values, graph.outputs));
}

Graph rewritten(Graph graph, const Device& host, const Backend& backend,
                const CompileOptions& options, bool is_decoder) {
    if (options.optimize) {
        graph = recognise_patterns(std::move(graph), host);
        if (is_decoder) {
            graph = rewrite(graph, host, {merge_products(graph)});
        }
        graph = rewrite(graph, host, {swap_rows_late, simplify, choose_layout});
        graph = rewrite(graph, host, {simplify, fold_into_weights, view_packed_heads, view_heads});
        if (std::ranges::any_of(graph.nodes, &Node::as<ImageOp>)) {
            graph = rewrite(graph, host, {fuse_images});
        }
    }
    if (options.precision == Precision::f16 || options.precision == Precision::bf16) {
        const DType low = options.precision == Precision::f16 ? DType::f16 : DType::bf16;
        graph =
            rewrite(graph, host,
                    {[low](const Rewriter& rewriter) { return lower_precision(rewriter, low); }});
    }
    if (options.optimize) {
        graph = rewrite(graph, host, {fuse_epilogue});
        if (const std::optional<int64_t> rows = backend.projection_rows(); rows && is_decoder) {
            graph = rewrite(graph, host, {[&](const Rewriter& rewriter) {
                                return fuse_projection(rewriter, *rows);
                            }});
        }
        const std::optional<size_t> bytes = backend.cache_bytes();
        const auto spills = [&](const Node& node) {
            return node.as<Conv>() && node.type.bytes() > *bytes;
        };
        if (bytes && std::ranges::any_of(graph.nodes, spills)) {
            graph = rewrite(graph, host, {[&](const Rewriter& rewriter) {
                                return pair_convolutions(rewriter, *bytes);
                            }});
        }
    }
    return graph;
}

struct Original {
    std::string name;
    std::vector<NodeId> inputs;
    bool claimed;
};

/// A node stands for its origin, and for the nodes before that which nothing else stands for.
void attribute(Graph& graph, std::vector<Original> originals) {
    const auto only_moves = [](const Node& node) {
        return !node.op || traits_of(*node.op).is_relayout;
    };
    for (const Node& node : graph.nodes) {
        originals[node.origin].claimed = originals[node.origin].claimed || !only_moves(node);
    }
    for (Node& node : graph.nodes) {
        std::vector<NodeId> found(only_moves(node) ? 0 : 1, node.origin);
        for (size_t next = 0; next < found.size(); ++next) {
            for (const NodeId input : originals[found[next]].inputs) {
                if (!std::exchange(originals[input].claimed, true)) {
                    found.push_back(input);
                }
            }
        }
        std::ranges::sort(found);
        for (const NodeId id : found) {
            const std::string& name = originals[id].name;
            if (!name.empty() && (node.stands_for.empty() || node.stands_for.back() != name)) {
                node.stands_for.push_back(name);
            }
        }
    }
}

}  // namespace

Graph recognise_patterns(Graph graph, const Device& host) {
    graph = rewrite(graph, host, {simplify});
    return rewrite(graph, host,
                   {recognise_activations, recognise_norms, recognise_rotary, recognise_attention});
}

Graph run_passes(Graph graph, const Device& host, const Backend& backend,
                 const CompileOptions& options, bool is_decoder) {
    std::vector<Original> originals;
    for (Node& node : graph.nodes) {
        node.origin = originals.size();
        originals.push_back({node.name, node.inputs, !node.op});
    }
    graph = rewritten(std::move(graph), host, backend, options, is_decoder);
    attribute(graph, std::move(originals));
    return graph;
}

}  // namespace tandem
