#pragma once

#include <unordered_map>

#include "graph.hpp"
#include "tensor_memory.hpp"

namespace tandem {

/// The nodes of a graph that is being built, with no two alike. A node never moves, so a pass can
/// go through them all and number them anew without copying any.
class NodeTable {
public:
    static constexpr NodeId unplaced = SIZE_MAX;

    struct Entry {
        Node node;
        NodeId id = unplaced;
        std::weak_ptr<const Internals::TensorState> handle{};  ///< Of a traced tensor.
        Tensor values{};                                       ///< Of a constant.
        Tensor source{};  ///< What a constant was made of, whose address must stay its own.
    };

    size_t size() const { return placed_.size(); }
    Entry& operator[](NodeId id) const { return *placed_[id]; }

    /// A node that has no place in the graph yet.
    Entry& make(Node&& node);

    /// Gives an input or a constant the next place, if it has none.
    NodeId place(Entry& entry);

    /// The same for an operator, unless it does nothing or there is one like it. Chains of
    /// transposes or of reshapes become one.
    NodeId place_operator(Entry& entry);

    /// The node of a tensor that is not traced.
    Entry& constant(const Tensor& tensor, const Device& host, Constant::Origin origin);

    /// For each node, how often it is an output, or an input of a node that leads to one.
    std::vector<int> use_counts(const std::vector<NodeId>& outputs) const;

    /// Takes away every node's place, and gives the nodes in their order.
    std::vector<Entry*> unplace();

    /// Leaves the table empty. The graph has every input, and the nodes that lead to its outputs.
    Graph take_graph(const std::vector<NodeId>& outputs);

private:
    /// A slot of the open hash table of operators.
    struct Latest {
        std::uint32_t hash = 0;
        std::uint32_t id = 0;  ///< No operator is the first node.
    };

    Latest& latest_with(std::uint32_t hash);

    std::vector<std::vector<Entry>> blocks_;  ///< None grows past its capacity.
    std::vector<Entry*> placed_;
    std::vector<Latest> latest_;
    std::unordered_multimap<size_t, Entry*> constants_;
};

}  // namespace tandem
