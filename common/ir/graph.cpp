#include "graph.hpp"

#include "fail.hpp"

namespace tandem {

std::vector<int> use_counts(const Graph& graph) {
    return count_uses(graph.nodes.size(), graph.outputs,
                      [&](NodeId id) -> const Node& { return graph.nodes[id]; });
}

bool same_operation(const Node& a, const Node& b) {
    return a.inputs == b.inputs && a.type == b.type && a.op == b.op && a.epilogue == b.epilogue;
}

std::string node_context(const std::string& name) {
    return name.empty() ? "" : fmt::format("node \"{}\"", printable(name));
}

}  // namespace tandem
