#include "fusion/placing.hpp"

#include <algorithm>

#include "fusion/hooks.hpp"
#include "fusion/hosts.hpp"
#include "fusion/loop.hpp"

namespace tandem::opencl {
namespace {

bool has(const std::vector<NodeId>& steps, NodeId id) {
    return std::ranges::binary_search(steps, id);
}

std::vector<NodeId> merged(const std::vector<NodeId>& first, const std::vector<NodeId>& second) {
    std::vector<NodeId> all;
    std::ranges::merge(first, second, std::back_inserter(all));
    return all;
}

}  // namespace

GroupPlacer::GroupPlacer(const CLContext& context, Graph& graph, const std::vector<NodeId>& owners)
    : context_(context),
      graph_(graph),
      owners_(owners),
      readers_(graph.nodes.size()),
      is_in_group_(graph.nodes.size()) {
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        for (const NodeId input : graph.nodes[id].inputs) {
            if (owners[id] == id) {
                readers_[owners[input]].push_back(id);
            }
        }
    }
    for (const NodeId output : graph.outputs) {
        readers_[owners[output]].push_back(graph.nodes.size());
    }
}

void GroupPlacer::place(const std::vector<NodeId>& steps, std::optional<NodeId> reader) {
    for (const NodeId step : steps) {
        is_in_group_[step] = true;
    }
    const Node& last = graph_.nodes[steps.back()];
    Offer best = reader ? as_load_hook(steps, *reader) : Offer{};
    const auto consider = [&](Offer offer) {
        if (offer.saving > 0 && offer.saving >= best.saving) {
            best = std::move(offer);
        }
    };
    for (const NodeId step : steps) {
        for (const NodeId input : graph_.nodes[step].inputs) {
            consider(as_store_hook(steps, owners_[input]));
        }
    }
    if (steps.size() == 1 && last.as<Concat>() != nullptr) {
        consider(in_place(steps[0]));
    }
    if (best.saving > 0) {
        groups_[best.group.hosts[0]] = best.group;
    } else if ((steps.size() > 1 || has_pieces(last)) &&
               LoopKernel(graph_of({steps}).steps()).argument_bytes <=
                   context_.options.argument_bytes) {
        groups_[steps.back()] = {steps};
    }
}

void GroupPlacer::finish() {
    for (const auto& [key, group] : groups_) {
        std::vector<NodeId> others = results_of(group.steps);
        others.pop_back();
        graph_of(group).replace_in(graph_, others, group.is_in_place);
    }
}

std::vector<NodeId> GroupPlacer::results_of(const std::vector<NodeId>& steps) const {
    std::vector<NodeId> results;
    std::ranges::copy_if(steps, std::back_inserter(results), [&](NodeId step) {
        return !std::ranges::all_of(readers_[step], [&](NodeId id) { return has(steps, id); });
    });
    return results;
}

StepGroup GroupPlacer::graph_of(const Group& group) const {
    return {graph_, owners_, group.steps, results_of(group.steps), group.hosts};
}

bool GroupPlacer::can_be_hooked(const Group& group) const {
    const StepGroup inner = graph_of(group);
    return can_hook(context_, inner.steps(), inner.hosts()[0]);
}

/// Whether a step's own kernel would take several launches.
bool GroupPlacer::has_pieces(const Node& node) const {
    const std::vector<TensorType> inputs = graph_.input_types(node);
    const Request request{*node.op, inputs, node.type, node.epilogue};
    return traits_of(*node.op).is_elementwise
               ? Broadcast(request.own_inputs(), node.type.shape).window.rank() > 3
               : node.as<Concat>() != nullptr || node.as<Pad>() != nullptr;
}

GroupPlacer::Offer GroupPlacer::as_load_hook(const std::vector<NodeId>& steps, NodeId host) const {
    const Node& node = graph_.nodes[host];
    const NodeId input = owners_[node.inputs[0]];
    const TensorType& type = graph_.nodes[input].type;
    const auto is_made = [&](NodeId id) { return has(steps, owners_[id]); };
    if (!is_made(input) || std::ranges::count_if(node.inputs, is_made) > 1) {
        return {};
    }
    const Group group{merged(steps, {host}), {host}};
    std::vector<NodeId> others = results_of(group.steps);
    others.pop_back();
    const auto is_alike = [&](NodeId id) {
        return graph_.nodes[id].type.shape.count() == type.shape.count();
    };
    const bool works = std::ranges::all_of(others, is_alike) &&
                       gains_by_load_hook(context_, graph_, node, steps, !others.empty()) &&
                       can_be_hooked(group);
    return works ? Offer{group, type.bytes() * (has(others, input) ? 1 : 2)} : Offer{};
}

GroupPlacer::Offer GroupPlacer::as_store_hook(const std::vector<NodeId>& steps, NodeId host) const {
    constexpr size_t most_results = 2;
    const Node& node = graph_.nodes[host];
    const auto earlier = groups_.find(host);
    const std::vector<NodeId> own =
        earlier != groups_.end() ? earlier->second.steps : std::vector{host};
    const auto can_wait = [&](NodeId reader) {
        return reader > steps.back() || has(steps, reader);
    };
    if (own[0] < fence_ || is_in_group_[host] || !takes_store_hook(graph_, node) ||
        results_of(own) != std::vector{host} || !std::ranges::all_of(readers_[host], can_wait)) {
        return {};
    }
    const Group group{merged(own, steps), {host}};
    const std::vector<NodeId> results = results_of(group.steps);
    const auto is_alike = [&](NodeId id) {
        return graph_.nodes[id].type.shape.count() == node.type.shape.count();
    };
    const bool works = results.size() <= most_results && std::ranges::all_of(results, is_alike) &&
                       can_be_hooked(group);
    return works ? Offer{group, node.type.bytes() * (has(results, host) ? 1 : 2)} : Offer{};
}

GroupPlacer::Offer GroupPlacer::in_place(NodeId concat) const {
    const Node& node = graph_.nodes[concat];
    Offer offer{{.steps = {concat}, .is_in_place = true}};
    for (const NodeId input : node.inputs) {
        const NodeId host = owners_[input];
        if (host > fence_ && !is_in_group_[host] && readers_[host].size() == 1 &&
            !groups_.contains(host) && takes_store_hook(graph_, graph_.nodes[host])) {
            offer.group.hosts = merged(offer.group.hosts, {host});
            offer.saving += 2 * graph_.nodes[host].type.bytes();
        }
    }
    offer.group.steps = merged(offer.group.hosts, {concat});
    // Each other part takes a launch to copy.
    const bool pays = offer.saving >= node.type.bytes() &&
                      node.inputs.size() <= offer.group.hosts.size() + 1 &&
                      node.type.shape.count() >= context_.matrix_unit->few_to_copy();
    return pays ? offer : Offer{};
}

}  // namespace tandem::opencl
