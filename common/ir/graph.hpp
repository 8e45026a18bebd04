#pragma once

#include <memory>
#include <string>

#include "epilogue.hpp"
#include "fail.hpp"

namespace tandem {

/// Values that never change. To the IR they are opaque.
class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

using NodeId = size_t;

/// One value: an input, a constant, an operator's result, or else one that a Fused node writes.
struct Node {
    TensorType type;
    std::optional<Op> op{};
    std::vector<NodeId> inputs{};  ///< The operator's own, and then the epilogue's.
    Epilogue epilogue{};
    ConstantPtr constant{};
    std::string name{};
    NodeId origin = 0;                      ///< The last node before any pass whose work it does.
    std::vector<std::string> stands_for{};  ///< All their names, once the passes are done.

    template <class Specific>
    const Specific* as() const {
        return op ? std::get_if<Specific>(&*op) : nullptr;
    }
};

/// A computation with every shape known. A node comes after its inputs, the graph's inputs come
/// first, and every other node leads to an output.
struct Graph {
    std::vector<Node> nodes;
    size_t input_count = 0;
    std::vector<NodeId> outputs;

    std::vector<TensorType> input_types(const Node& node) const;
};

/// For each node, how many times it is an output, or an input of a node that leads to one.
template <class NodeAt>
std::vector<int> count_uses(size_t nodes, const std::vector<NodeId>& outputs, NodeAt node_at) {
    std::vector<int> counts(nodes);
    for (const NodeId output : outputs) {
        ++counts[output];
    }
    for (NodeId id = nodes; id-- > 0;) {
        if (counts[id] > 0) {
            for (const NodeId input : node_at(id).inputs) {
                ++counts[input];
            }
        }
    }
    return counts;
}

std::vector<int> use_counts(const Graph& graph);

/// For each node, the one whose memory its value is in. That is itself, unless it only renames its
/// input's bytes.
std::vector<NodeId> owners_of(const Graph& graph);

/// Some of a list with a value for each node.
template <class T>
std::vector<T> values_at(const std::vector<T>& values, const std::vector<NodeId>& ids) {
    std::vector<T> chosen;
    chosen.reserve(ids.size());
    for (const NodeId id : ids) {
        chosen.push_back(values[id]);
    }
    return chosen;
}

/// Whether two nodes apply the same operator to the same nodes.
bool same_operation(const Node& a, const Node& b);

/// How an error names a node: `node "conv1"`, or nothing.
std::string node_context(const std::string& name);

/// `in_context` for a node, whose context is put into words only if there is an error.
template <class Body>
decltype(auto) in_node(const std::string& name, Body&& body) {
    try {
        return std::forward<Body>(body)();
    } catch (const std::exception&) {
        rethrow_in_context(node_context(name));
    }
}

}  // namespace tandem
