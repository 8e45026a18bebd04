#include <algorithm>

#include "fusion/fusion.hpp"

namespace tandem::opencl {

void delay_widenings(Graph& graph) {
    constexpr NodeId unplaced = SIZE_MAX;
    const auto widens = [&](const Node& node) {
        return (node.as<Cast>() != nullptr || node.as<Dequantize>() != nullptr) &&
               node.type.bytes() > graph.nodes[node.inputs[0]].type.bytes();
    };
    if (std::ranges::none_of(graph.nodes, widens)) {
        return;
    }
    std::vector<NodeId> order;
    std::vector<NodeId> places(graph.nodes.size(), unplaced);
    std::vector<NodeId> delayed;
    const std::function<void(NodeId)> place = [&](NodeId id) {
        if (places[id] == unplaced) {
            std::ranges::for_each(graph.nodes[id].inputs, std::cref(place));
            places[id] = order.size();
            order.push_back(id);
        }
    };
    const auto is_placed = [&](NodeId id) { return places[id] != unplaced; };
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const Node& node = graph.nodes[id];
        if (node.op && traits_of(*node.op).updates_input) {
            std::ranges::for_each(std::exchange(delayed, {}), place);  // They read the old values.
        }
        const bool waits = widens(node) ? std::ranges::all_of(node.inputs, is_placed)
                                        : node.as<Reshape>() && !is_placed(node.inputs[0]) &&
                                              widens(graph.nodes[node.inputs[0]]);
        waits ? delayed.push_back(id) : place(id);
    }
    std::ranges::for_each(delayed, place);

    std::vector<Node> nodes;
    nodes.reserve(order.size());
    for (const NodeId id : order) {
        Node& node = nodes.emplace_back(std::move(graph.nodes[id]));
        node.inputs = values_at(places, node.inputs);
    }
    graph.nodes = std::move(nodes);
    graph.outputs = values_at(places, graph.outputs);
}

}  // namespace tandem::opencl
