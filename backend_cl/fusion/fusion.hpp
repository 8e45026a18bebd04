// Steps that share a launch. Each group becomes one Fused node, in the place of its last step.
#pragma once

#include "operators/variants.hpp"

namespace tandem::opencl {

/// Joins attention for one token to the rotary embedding and the cache's update before it.
void fuse_cached_attention(const CLContext& context, Graph& graph, size_t caches);

/// Joins copies, gathers and elementwise operators into loops over their results' elements, which
/// may be hooks of the steps beside them.
void fuse_loops(const CLContext& context, Graph& graph);

/// Puts each cast or dequantisation to a wider type just before the first step that reads it. It
/// then joins that one's loop, and the narrow values are those that go through memory.
void delay_widenings(Graph& graph);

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

}  // namespace tandem::opencl
