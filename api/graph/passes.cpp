#include "graph/passes.hpp"

namespace tandem {
namespace {

Graph rewrite(const Graph& graph, const Device& host, Rule rule) {
    std::vector<TensorType> input_types;
    for (NodeId id = 0; id < graph.input_count; ++id) {
        input_types.push_back(graph.nodes[id].type);
    }
    const auto tracer = Tracer::start(host, input_types, Tracer::Constants::shared);
    const std::vector<int> uses = use_counts(graph);
    std::vector<Tensor> values = tracer->inputs();
    const auto values_of = [&](const std::vector<NodeId>& ids) {
        std::vector<Tensor> tensors;
        for (const NodeId id : ids) {
            tensors.push_back(values[id]);
        }
        return tensors;
    };
    for (const Node& node : std::span(graph.nodes).subspan(graph.input_count)) {
        if (node.constant) {
            values.push_back(*node.constant);
            continue;
        }
        tracer->set_name(node.name);
        const Site site{*tracer, node, values_of(node.inputs), uses};
        const std::optional<Tensor> replacement = rule(site);
        values.push_back(replacement ? *replacement
                                     : tracer->record(*node.op, site.inputs, node.epilogue));
    }
    return tracer->finish(values_of(graph.outputs));
}

}  // namespace

Graph optimise(Graph graph, const Device& host) {
    for (const Rule rule : {recognise_patterns, choose_layout, fold_into_weights, fuse_epilogue}) {
        graph = rewrite(graph, host, rule);
    }
    return graph;
}

}  // namespace tandem
