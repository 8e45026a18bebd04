#include "step_group.hpp"

#include <algorithm>
#include <map>

namespace tandem {

StepGroup::StepGroup(const Graph& graph, const std::vector<NodeId>& owners,
                     std::vector<NodeId> members, const std::vector<NodeId>& results,
                     const std::optional<std::vector<NodeId>>& hosts)
    : members_(std::move(members)) {
    const auto is_kept = [&](NodeId id) {
        const auto reads_it = [&](NodeId host) {
            return std::ranges::count(graph.nodes[host].inputs, id) > 0;
        };
        return hosts && graph.nodes[id].constant && graph.nodes[id].type.shape.count() == 1 &&
               std::ranges::none_of(*hosts, reads_it);
    };
    std::map<NodeId, NodeId> inside;
    const auto add = [&](Node node) {
        steps_.nodes.push_back(std::move(node));
        return steps_.nodes.size() - 1;
    };
    for (const NodeId member : members_) {
        for (const NodeId input : graph.nodes[member].inputs) {
            const NodeId owner = owners[input];
            if (!inside.contains(owner) && !is_kept(owner) &&
                !std::ranges::binary_search(members_, owner)) {
                inside[owner] = add({graph.nodes[owner].type});
                inputs_.push_back(owner);
            }
        }
    }
    steps_.input_count = inputs_.size();

    for (const NodeId member : members_) {
        Node step = graph.nodes[member];
        for (NodeId& input : step.inputs) {
            const NodeId owner = owners[input];
            const TensorType& type = graph.nodes[input].type;
            if (!inside.contains(owner)) {
                inside[owner] = add(graph.nodes[owner]);
            }
            input = type == graph.nodes[owner].type
                        ? inside[owner]
                        : add({.type = type, .op = Reshape{type.shape}, .inputs = {inside[owner]}});
        }
        inside[member] = add(std::move(step));
    }
    for (const NodeId result : results) {
        steps_.outputs.push_back(inside.at(result));
    }
    for (const NodeId host : hosts.value_or(std::vector<NodeId>())) {
        hosts_.push_back(inside.at(host));
    }
}

void StepGroup::replace_in(Graph& graph, const std::vector<NodeId>& places, bool is_in_place) && {
    Node fused{.type = steps_.nodes.back().type,
               .inputs = inputs_,
               .name = steps_.nodes[hosts_.empty() ? steps_.nodes.size() - 1 : hosts_[0]].name};
    fused.inputs.insert(fused.inputs.end(), places.begin(), places.end());
    for (const NodeId member : members_) {
        Node& step = graph.nodes[member];
        for (const std::string& name :
             step.stands_for.empty() ? std::vector{step.name} : step.stands_for) {
            if (!name.empty() && std::ranges::count(fused.stands_for, name) == 0) {
                fused.stands_for.push_back(name);
            }
        }
        step = {step.type};
    }
    fused.op = Fused{std::make_shared<const Graph>(std::move(steps_)), hosts_, is_in_place};
    graph.nodes[members_.back()] = std::move(fused);
}

}  // namespace tandem
