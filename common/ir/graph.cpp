#include "graph/graph.hpp"

#include <algorithm>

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

std::vector<Tensor> values_at(const std::vector<Tensor>& values, const std::vector<NodeId>& ids) {
    std::vector<Tensor> chosen;
    for (const NodeId id : ids) {
        chosen.push_back(values[id]);
    }
    return chosen;
}

bool same_work(const Node& a, const Node& b) {
    return a.inputs == b.inputs && a.type == b.type && a.op == b.op && a.epilogue == b.epilogue &&
           a.constant.has_value() == b.constant.has_value() &&
           (!a.constant || constant_of(*a.constant)->same_as(*constant_of(*b.constant)));
}

bool same_work(const Graph& a, const Graph& b) {
    return a.outputs == b.outputs &&
           std::ranges::equal(a.nodes, b.nodes,
                              [](const Node& x, const Node& y) { return same_work(x, y); });
}

Graph pruned(Graph graph) {
    const std::vector<int> uses = use_counts(graph);
    std::vector<NodeId> new_ids(graph.nodes.size());
    NodeId kept = 0;
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        if (id < graph.input_count || uses[id] > 0) {
            for (NodeId& input : graph.nodes[id].inputs) {
                input = new_ids[input];
            }
            if (kept != id) {
                graph.nodes[kept] = std::move(graph.nodes[id]);
            }
            new_ids[id] = kept++;
        }
    }
    for (NodeId& output : graph.outputs) {
        output = new_ids[output];
    }
    graph.nodes.resize(kept);
    return graph;
}

std::string node_context(const std::string& name) {
    return name.empty() ? "" : fmt::format("node \"{}\"", printable(name));
}

}  // namespace tandem
