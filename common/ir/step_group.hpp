#pragma once

#include "graph.hpp"

namespace tandem {

/// Some of a graph's steps, as a graph of their own.
class StepGroup {
public:
    /// The lists are in order, and the first two end with the same step. With `hosts`, even none,
    /// constants of one element that no host reads are kept inside, where they need no buffer.
    StepGroup(const Graph& graph, const std::vector<NodeId>& owners, std::vector<NodeId> members,
              const std::vector<NodeId>& results, const std::optional<std::vector<NodeId>>& hosts);

    const Graph& steps() const { return steps_; }
    const std::vector<NodeId>& hosts() const { return hosts_; }

    /// `places` has the node that each result but the last is written to.
    void replace_in(Graph& graph, const std::vector<NodeId>& places, bool is_in_place = false) &&;

private:
    std::vector<NodeId> members_;
    std::vector<NodeId> inputs_;
    std::vector<NodeId> hosts_;
    Graph steps_;
};

}  // namespace tandem
