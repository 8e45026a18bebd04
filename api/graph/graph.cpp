#include "graph/graph.hpp"

namespace tandem {

std::vector<int> use_counts(const Graph& graph) {
    std::vector<int> counts(graph.nodes.size());
    for (const NodeId output : graph.outputs) {
        ++counts[output];
    }
    for (NodeId id = graph.nodes.size(); id-- > 0;) {
        if (counts[id] > 0) {
            for (const NodeId input : graph.nodes[id].inputs) {
                ++counts[input];
            }
        }
    }
    return counts;
}

Graph pruned(Graph graph) {
    const std::vector<int> uses = use_counts(graph);
    std::vector<NodeId> new_ids(graph.nodes.size());
    std::vector<Node> kept;
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        if (id < graph.input_count || uses[id] > 0) {
            new_ids[id] = kept.size();
            for (NodeId& input : kept.emplace_back(std::move(graph.nodes[id])).inputs) {
                input = new_ids[input];
            }
        }
    }
    for (NodeId& output : graph.outputs) {
        output = new_ids[output];
    }
    graph.nodes = std::move(kept);
    return graph;
}

std::string node_context(const std::string& name) {
    return name.empty() ? "" : fmt::format("node \"{}\"", printable(name));
}

}  // namespace tandem
