#include "graph.hpp"

#include "fail.hpp"
#include "op_traits.hpp"

namespace tandem {

std::vector<TensorType> Graph::input_types(const Node& node) const {
    std::vector<TensorType> types;
    types.reserve(node.inputs.size());
    for (const NodeId input : node.inputs) {
        types.push_back(nodes[input].type);
    }
    return types;
}

std::vector<int> use_counts(const Graph& graph) {
    return count_uses(graph.nodes.size(), graph.outputs,
                      [&](NodeId id) -> const Node& { return graph.nodes[id]; });
}

std::vector<NodeId> owners_of(const Graph& graph) {
    std::vector<NodeId> owners;
    owners.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes) {
        const bool renames =
            node.op && aliases_input(*node.op, graph.nodes[node.inputs[0]].type.shape);
        owners.push_back(renames ? owners[node.inputs[0]] : owners.size());
    }
    return owners;
}

bool same_operation(const Node& a, const Node& b) {
    return a.inputs == b.inputs && a.type == b.type && a.op == b.op && a.epilogue == b.epilogue;
}

std::string node_context(const std::string& name) {
    return name.empty() ? "" : fmt::format("node \"{}\"", printable(name));
}

}  // namespace tandem
