// A group stays open until a step outside it reads one of its results. Until then, a step that can
// be worked out an element at a time joins the groups that it reads.
#include <algorithm>
#include <set>

#include "fusion/hosts.hpp"
#include "fusion/loop_source.hpp"
#include "fusion/placing.hpp"

namespace tandem::opencl {
namespace {

constexpr size_t most_steps = 64;
constexpr size_t most_operands = 14;
constexpr int most_reindexings = 24;

/// Up to this many elements, a launch costs more than working them out again does.
constexpr int64_t few_elements = 1 << 16;

class LoopFinder {
public:
    LoopFinder(const CLContext& context, Graph& graph)
        : graph_(graph),
          owners_(owners_of(graph)),
          placer_(context, graph, owners_),
          members_(graph.nodes.size()) {}

    void run() {
        for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
            const Node& node = graph_.nodes[id];
            if (!node.op || owners_[id] != id) {
                continue;
            }
            if (traits_of(*node.op).updates_input) {
                close_all();  // Or a read of the old values could come after it.
                placer_.fence_at(id);
            }
            const bool joins = can_join(node);
            for (size_t i = 0; i < node.inputs.size(); ++i) {
                if (!joins || !can_take_in(node, i)) {
                    close(members_[owners_[node.inputs[i]]].group,
                          joins || i > 0 ? std::nullopt : std::optional(id));
                }
            }
            if (joins) {
                join(id);
            }
        }
        close_all();
        placer_.finish();
    }

private:
    /// What a step brings with it from its group, each time that an element of it is needed.
    struct Member {
        NodeId group = 0;  ///< The last step of its group. No step has the number 0.
        int arithmetic = 0;
        int reindexings = 0;
        bool checks_indices = false;
    };

    struct Group {
        std::vector<NodeId> steps;
        std::set<NodeId> operands;
    };

    bool can_join(const Node& node) const {
        const std::vector<TensorType> inputs = graph_.input_types(node);
        return LoopSource::can_write({*node.op, inputs, node.type, node.epilogue}) &&
               !is_large_transposition(graph_, node);
    }

    bool can_take_in(const Node& node, size_t input) const {
        const Node& source = graph_.nodes[node.inputs[input]];
        const Member& member = members_[owners_[node.inputs[input]]];
        const int64_t count = node.type.shape.count();
        const bool repeats = source.type.shape.count() < count && node.as<Concat>() == nullptr &&
                             node.as<Pad>() == nullptr;
        // An index that is never used must be reported all the same.
        const bool skips =
            input == 0 && (node.as<Slice>() != nullptr || node.as<Gather>() != nullptr ||
                           node.as<Resample>() != nullptr);
        const bool wastes =
            node.as<Resample>() != nullptr
                ? member.arithmetic > (count > 16 * few_elements ? 1 : 2) || member.reindexings > 4
                : repeats && count > few_elements && member.arithmetic > 3;
        return !wastes && (!skips || !member.checks_indices);
    }

    void join(NodeId id) {
        const Node& node = graph_.nodes[id];
        const OpTraits traits = traits_of(*node.op);
        Member own{id, traits.computes() ? 1 + static_cast<int>(node.epilogue.size()) : 0, 0,
                   checked_length(*node.op, graph_.nodes[node.inputs[0]].type.shape).has_value()};
        const int taps =
            node.as<Resample>() ? static_cast<int>(graph_.nodes[node.inputs[1]].type.shape[1]) : 1;
        own.arithmetic *= taps;
        Group group;
        std::set<NodeId> sources;
        for (const NodeId input : node.inputs) {
            sources.insert(owners_[input]);
        }
        for (const NodeId source : sources) {
            const Member member = members_[source];
            const bool reindexes =
                !traits.is_elementwise ||
                graph_.nodes[source].type.shape.count() != node.type.shape.count();
            const int reindexings =
                own.reindexings + taps * member.reindexings + (reindexes ? 1 : 0);
            if (reindexings > most_reindexings ||
                !absorb(member.group, id, group, sources.size())) {
                close(member.group);
            }
            if (members_[source].group == id) {
                own.arithmetic = std::min(own.arithmetic + taps * member.arithmetic, 100);
                own.reindexings = reindexings;
                own.checks_indices = own.checks_indices || member.checks_indices;
            } else if (!graph_.nodes[source].constant ||
                       graph_.nodes[source].type.shape.count() > 1) {
                group.operands.insert(source);
            }
        }
        group.steps.push_back(id);
        members_[id] = own;
        open_[id] = std::move(group);
    }

    /// Moves an open group's steps into the one that ends with `id`, if that has room for them.
    bool absorb(NodeId other, NodeId id, Group& group, size_t own_operands) {
        const auto found = open_.find(other);
        if (found == open_.end() || group.steps.size() + found->second.steps.size() >= most_steps ||
            group.operands.size() + found->second.operands.size() + own_operands > most_operands) {
            return false;
        }
        for (const NodeId step : found->second.steps) {
            members_[step].group = id;
            group.steps.push_back(step);
        }
        group.operands.merge(found->second.operands);
        open_.erase(found);
        return true;
    }

    void close(NodeId last, std::optional<NodeId> reader = {}) {
        if (auto found = open_.extract(last); !found.empty()) {
            std::ranges::sort(found.mapped().steps);
            placer_.place(found.mapped().steps, reader);
        }
    }

    void close_all() {
        while (!open_.empty()) {
            close(open_.begin()->first);
        }
    }

    const Graph& graph_;
    std::vector<NodeId> owners_;
    GroupPlacer placer_;
    std::vector<Member> members_;
    std::map<NodeId, Group> open_;
};

}  // namespace

void fuse_loops(const CLContext& context, Graph& graph) { LoopFinder(context, graph).run(); }

}  // namespace tandem::opencl
