#include "onnx/order.hpp"

#include <queue>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace tandem::onnx {
namespace {

/// For each name that a graph defines, the position of the node that gives it, if one does.
using Producers = std::unordered_map<std::string, std::optional<size_t>>;

Producers find_producers(const GraphProto& graph) {
    Producers producers;
    for (const std::string& name : graph.inputs) {
        producers[name];
    }
    for (const NamedTensor& initializer : graph.initializers) {
        producers[initializer.name];
    }
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
        for (const std::string& name : graph.nodes[i].outputs) {
            if (!name.empty() && !producers.emplace(name, i).second) {
                fail(ErrorCode::bad_file, "the value \"{}\" is defined twice", printable(name));
            }
        }
    }
    return producers;
}

std::vector<size_t> sorted_places(const std::vector<Names>& reads, const Producers& producers) {
    std::vector<std::vector<size_t>> readers(reads.size());
    std::vector<int> waiting(reads.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < reads.size(); ++i) {
        for (const std::string& name : reads[i]) {
            if (const auto found = producers.find(name);
                found != producers.end() && found->second) {
                readers[*found->second].push_back(i);
                ++waiting[i];
            }
        }
        if (waiting[i] == 0) {
            ready.push(i);
        }
    }

    std::vector<size_t> sorted;
    while (!ready.empty()) {
        sorted.push_back(ready.top());
        ready.pop();
        for (const size_t reader : readers[sorted.back()]) {
            if (--waiting[reader] == 0) {
                ready.push(reader);
            }
        }
    }
    if (sorted.size() != reads.size()) {
        fail(ErrorCode::bad_file, "its graph has a cycle");
    }
    return sorted;
}

/// Gives the names that the graph takes from those around it.
std::set<std::string> order(GraphProto& graph) {
    std::vector<Names> reads;
    for (NodeProto& node : graph.nodes) {
        Names& names = reads.emplace_back(node.inputs);
        for (auto& [key, attribute] : node.attributes) {
            if (attribute.graph) {
                const std::set<std::string> outer = order(*attribute.graph);
                names.insert(names.end(), outer.begin(), outer.end());
            }
        }
    }
    const Producers producers = find_producers(graph);
    const std::vector<size_t> positions = sorted_places(reads, producers);

    std::unordered_set<std::string> used(graph.outputs.begin(), graph.outputs.end());
    std::vector<NodeProto> sorted(positions.size());
    for (size_t i = positions.size(); i-- > 0;) {
        NodeProto& node = sorted[i] = std::move(graph.nodes[positions[i]]);
        for (const Names* names : {&node.outputs, &reads[positions[i]]}) {
            for (const std::string& name : *names) {
                if (used.insert(name).second && producers.contains(name)) {
                    node.last_uses.push_back(name);
                }
            }
        }
    }
    graph.nodes = std::move(sorted);

    std::set<std::string> outer;
    for (const std::string& name : used) {
        if (!name.empty() && !producers.contains(name)) {
            outer.insert(name);
        }
    }
    return outer;
}

}  // namespace

void put_in_order(GraphProto& graph) {
    if (const std::set<std::string> undefined = order(graph); !undefined.empty()) {
        fail(ErrorCode::bad_file, "the value \"{}\" is used but never defined",
             printable(*undefined.begin()));
    }
}

}  // namespace tandem::onnx
