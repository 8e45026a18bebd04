// Steps that share a launch. Each group becomes one Fused node, in the place of its last step.
#pragma once

#include "operators/variants.hpp"

namespace tandem::opencl {

/// Joins attention for one token to the rotary embedding and the cache's update before it.
void fuse_cached_attention(const CLContext& context, Graph& graph, size_t caches);

/// Joins copies, gathers and elementwise operators into loops over their results' elements.
void fuse_loops(Graph& graph);

/// Some of a graph's steps, as a graph of their own.
class StepGroup {
public:
    /// Both lists are in order, and end with the same step. Constants of one element may be kept
    /// inside, where they need no buffer.
    StepGroup(const Graph& graph, const std::vector<NodeId>& owners, std::vector<NodeId> members,
              const std::vector<NodeId>& results, bool keeps_scalars);

    const Graph& steps() const { return steps_; }

    /// `places` has the node that each result but the last is written to.
    void replace_in(Graph& graph, const std::vector<NodeId>& places) &&;

private:
    std::vector<NodeId> members_;
    std::vector<NodeId> inputs_;
    Graph steps_;
};

}  // namespace tandem::opencl
