#include "passes/passes.hpp"

#include <algorithm>
#include <utility>

#include "passes/rewriting.hpp"

namespace tandem {
namespace {

void recognise(Rewriting& graph) {
    graph.pass({simplify});
    graph.pass({recognise_activations, recognise_norms, recognise_rotary, recognise_attention});
}

Graph rewritten(Graph given, const Device& host, const Backend& backend,
                const CompileOptions& options, bool is_decoder) {
    Rewriting graph(std::move(given), host);
    if (options.optimize) {
        recognise(graph);
        if (is_decoder) {
            graph.pass_with(merge_products);
        }
        graph.pass(
            {swap_rows_late, norm_channels_last, shuffle_channels_last, simplify, choose_layout});
        const auto fold = [&](const Rewriter& rewriter) {
            return fold_into_weights(rewriter, options.precision);
        };
        // One load takes a quad of narrow elements. In f32, the zeros would cost more than it
        // saves.
        const bool is_narrow = options.precision >= Precision::f16;
        const auto pad = [&](const Rewriter& rewriter) {
            return backend.loads_quads() && (is_narrow || size_of(rewriter.inputs[0].dtype()) < 4)
                       ? pad_channels(rewriter)
                       : std::nullopt;
        };
        graph.pass({pad, transpose_before_enlarging, simplify, fold, fold_output_scale,
                    view_packed_heads, view_heads});
        const auto drops_rows = [&](const Node& node) {
            return node.as<Slice>() &&
                   takes_few_rows(*node.as<Slice>(), graph.node(node.inputs[0]).type.shape);
        };
        if (!is_decoder && graph.has_node(drops_rows) && graph.has_node(&Node::as<MatMul>)) {
            graph.pass_with(skip_unused_rows);
        }
        if (graph.has_node(&Node::as<ImageOp>)) {
            graph.pass({fuse_images});
        }
    }
    if (options.precision == Precision::f16 || options.precision == Precision::bf16) {
        const DType low = options.precision == Precision::f16 ? DType::f16 : DType::bf16;
        graph.pass({[low](const Rewriter& rewriter) { return lower_precision(rewriter, low); }});
    }
    if (options.optimize) {
        graph.pass({fuse_epilogue});
        if (const std::optional<int64_t> rows = backend.projection_rows(); rows && is_decoder) {
            graph.pass(
                {[&](const Rewriter& rewriter) { return fuse_projection(rewriter, *rows); }});
        }
        const auto has_groups = [](const Node& node) {
            return node.as<Conv>() && node.as<Conv>()->options.groups > 1;
        };
        if (graph.has_node(has_groups)) {
            graph.pass(
                {[&](const Rewriter& rewriter) { return pair_convolutions(rewriter, backend); }});
        }
    }
    return std::move(graph).finish();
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
    Rewriting rewriting(std::move(graph), host);
    recognise(rewriting);
    return std::move(rewriting).finish();
}

Graph run_passes(Graph graph, const Device& host, const Backend& backend,
                 const CompileOptions& options, bool is_decoder) {
    std::vector<Original> originals;
    originals.reserve(graph.nodes.size());
    for (Node& node : graph.nodes) {
        node.origin = originals.size();
        originals.push_back({node.name, node.inputs, !node.op});
    }
    graph = rewritten(std::move(graph), host, backend, options, is_decoder);
    attribute(graph, std::move(originals));
    return graph;
}

}  // namespace tandem
