#include "graph.hpp"

#include <algorithm>

#include "fail.hpp"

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

bool same_operation(const Node& a, const Node& b) {
    return a.inputs == b.inputs && a.type == b.type && a.op == b.op && a.epilogue == b.epilogue;
}

Graph with_inputs_first(Graph graph) {
    const auto is_input = [](const Node& node) { return !node.op && !node.constant; };
    const auto inputs = static_cast<size_t>(std::ranges::count_if(graph.nodes, is_input));
    if (inputs == graph.input_count) {
        return graph;
    }
    std::vector<NodeId> new_ids;
    NodeId next_input = 0;
    NodeId next_other = inputs;
    for (Node& node : graph.nodes) {
        new_ids.push_back(is_input(node) ? next_input++ : next_other++);
        node.inputs = values_at(new_ids, node.inputs);
    }
    std::ranges::stable_partition(graph.nodes, is_input);
    return {std::move(graph.nodes), inputs, values_at(new_ids, graph.outputs)};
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
