#pragma once

#include <map>

#include "fusion/fusion.hpp"

namespace tandem::opencl {

/// Decides where each group of steps runs: in a loop of its own, or as a hook of the step before or
/// after it. Groups come in order, each once no more steps can join it.
class GroupPlacer {
public:
    GroupPlacer(const CLContext& context, Graph& graph, const std::vector<NodeId>& owners);

    /// `reader` is the first other step to need one of their results, if there is one.
    void place(const std::vector<NodeId>& steps, std::optional<NodeId> reader);

    /// No earlier step may be put off until after this one, which overwrites its input.
    void fence_at(NodeId id) { fence_ = id; }

    /// Makes the Fused nodes.
    void finish();

private:
    struct Group {
        std::vector<NodeId> steps;
        std::vector<NodeId> hosts{};
        bool is_in_place = false;
    };

    /// A group that a host would be in, and the bytes that would then not be moved.
    struct Offer {
        Group group;
        size_t saving = 0;
    };

    std::vector<NodeId> results_of(const std::vector<NodeId>& steps) const;
    StepGroup graph_of(const Group& group) const;
    bool can_be_hooked(const Group& group) const;
    bool has_pieces(const Node& node) const;

    Offer as_load_hook(const std::vector<NodeId>& steps, NodeId host) const;
    Offer as_store_hook(const std::vector<NodeId>& steps, NodeId host) const;
    Offer in_place(NodeId concat) const;

    const CLContext& context_;
    Graph& graph_;
    const std::vector<NodeId>& owners_;
    std::vector<std::vector<NodeId>> readers_;  ///< Of each owner. An output's is past the last.
    std::map<NodeId, Group> groups_;            ///< By the first host, or else the last step.
    std::vector<bool> is_in_group_;             ///< Other than as a host.
    NodeId fence_ = 0;
};

}  // namespace tandem::opencl
