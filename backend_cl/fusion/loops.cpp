// A group stays open until a step outside it reads one of its results. Until then, a step that can
// be worked out an element at a time joins the groups that it reads.
#include <algorithm>
#include <set>

#include "fusion/fusion.hpp"
#include "fusion/loop_source.hpp"

namespace tandem::opencl {
namespace {

constexpr size_t most_steps = 64;
constexpr size_t most_operands = 14;
constexpr int most_reindexings = 24;

/// Up to this many elements, a launch costs more than working them out again does.
constexpr int64_t few_elements = 1 << 16;

/// Up to this many, it also costs more than a transposition's scattered reads do.
constexpr int64_t few_to_transpose = 1 << 19;

class LoopFinder {
public:
    explicit LoopFinder(Graph& graph)
        : graph_(graph),
          owners_(owners_of(graph)),
          reads_(graph.nodes.size()),
          members_(graph.nodes.size()) {
        for (NodeId id = 0; id < graph.nodes.size(); ++id) {
            for (const NodeId input : graph.nodes[id].inputs) {
                reads_[owners_[input]] += owners_[id] == id ? 1 : 0;
            }
        }
        for (const NodeId output : graph.outputs) {
            ++reads_[owners_[output]];
        }
    }

    void run() {
        for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
            const Node& node = graph_.nodes[id];
            if (!node.op || owners_[id] != id) {
                continue;
            }
            if (traits_of(*node.op).updates_input) {
                close_all();  // Or a read of the old values could come after it.
            }
            const bool joins = can_join(node);
            for (size_t i = 0; i < node.inputs.size(); ++i) {
                if (!joins || !can_take_in(node, i)) {
                    close(members_[owners_[node.inputs[i]]].group);
                }
            }
            if (joins) {
                join(id);
            }
        }
        close_all();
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
        const Request request{*node.op, inputs, node.type, node.epilogue};
        return LoopSource::can_write(request) &&
               (node.as<Transpose>() == nullptr || node.type.shape.count() <= few_to_transpose ||
                !suits_tiles(regions_of(request)[0]));
    }

    bool can_take_in(const Node& node, size_t input) const {
        const Node& source = graph_.nodes[node.inputs[input]];
        const Member& member = members_[owners_[node.inputs[input]]];
        const int64_t count = node.type.shape.count();
        const bool repeats = source.type.shape.count() < count && node.as<Concat>() == nullptr &&
                             node.as<Pad>() == nullptr;
        // An index that is never used must be reported all the same.
        const bool skips =
            input == 0 && (node.as<Slice>() != nullptr || node.as<Gather>() != nullptr);
        const bool wastes = repeats && count > few_elements && member.arithmetic > 3;
        return !wastes && (!skips || !member.checks_indices);
    }

    void join(NodeId id) {
        const Node& node = graph_.nodes[id];
        const OpTraits traits = traits_of(*node.op);
        Member own{id, traits.computes() ? 1 + static_cast<int>(node.epilogue.size()) : 0, 0,
                   checked_length(*node.op, graph_.nodes[node.inputs[0]].type.shape).has_value()};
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
            const int reindexings = own.reindexings + member.reindexings + (reindexes ? 1 : 0);
            if (reindexings > most_reindexings ||
                !absorb(member.group, id, group, sources.size())) {
                close(member.group);
            }
            if (members_[source].group == id) {
                own.arithmetic = std::min(own.arithmetic + member.arithmetic, 100);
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

    /// Whether a step's own kernel would take several launches.
    bool has_pieces(const Node& node) const {
        const std::vector<TensorType> inputs = graph_.input_types(node);
        const Request request{*node.op, inputs, node.type, node.epilogue};
        return traits_of(*node.op).is_elementwise
                   ? Broadcast(request.own_inputs(), node.type.shape).window.rank() > 3
                   : node.as<Concat>() != nullptr || node.as<Pad>() != nullptr;
    }

    void close(NodeId last) {
        const auto found = open_.extract(last);
        if (found.empty() ||
            (found.mapped().steps.size() == 1 && !has_pieces(graph_.nodes[last]))) {
            return;
        }
        std::vector<NodeId> steps = found.mapped().steps;
        std::ranges::sort(steps);
        for (const NodeId step : steps) {
            for (const NodeId input : graph_.nodes[step].inputs) {
                reads_[owners_[input]] -= members_[owners_[input]].group == last ? 1 : 0;
            }
        }
        std::vector<NodeId> results;
        std::ranges::copy_if(steps, std::back_inserter(results),
                             [&](NodeId step) { return reads_[step] > 0; });
        StepGroup group(graph_, owners_, steps, results, true);
        if (LoopSource(group.steps()).fits_arguments()) {
            results.pop_back();
            std::move(group).replace_in(graph_, results);
        }
    }

    void close_all() {
        while (!open_.empty()) {
            close(open_.begin()->first);
        }
    }

    Graph& graph_;
    std::vector<NodeId> owners_;
    std::vector<int> reads_;  ///< Of each owner, less those within its group once that closes.
    std::vector<Member> members_;
    std::map<NodeId, Group> open_;
};

}  // namespace

void fuse_loops(Graph& graph) { LoopFinder(graph).run(); }

}  // namespace tandem::opencl
