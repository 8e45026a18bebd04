#include "onnx/order.hpp"

#include <memory_resource>
#include <queue>
#include <unordered_map>
#include <utility>

namespace tandem::onnx {
namespace {

/// A graph's values by number, so that each name is looked up once.
class Wiring {
public:
    /// The graphs within its nodes have been put in order.
    explicit Wiring(const GraphProto& graph) : numbers_(&memory_) {
        numbers_.reserve(graph.nodes.size() + graph.initializers.size());
        for (const std::string& name : graph.inputs) {
            values[number_of(name)].is_defined = true;
        }
        for (const NamedTensor& initializer : graph.initializers) {
            values[number_of(initializer.name)].is_defined = true;
        }
        for (const NodeProto& node : graph.nodes) {
            define(node.outputs);
            use(node.inputs);
            for (const auto& [key, attribute] : node.attributes) {
                if (attribute.graph) {
                    use(attribute.graph->captured);
                }
            }
            ends_.push_back(touched_.size());
        }
        for (const std::string& name : graph.outputs) {
            values[number_of(name)].is_needed = true;
        }
    }

    struct Wire {
        std::string_view name;
        std::optional<size_t> producer{};
        bool is_defined = false;
        bool is_needed = false;  ///< By an output, or by the nodes that have been gone through.
    };

    struct Touch {
        size_t value;
        bool reads;
    };

    size_t node_count() const { return ends_.size() - 1; }

    std::span<const Touch> touched_by(size_t node) const {
        return std::span(touched_).subspan(ends_[node], ends_[node + 1] - ends_[node]);
    }

    std::vector<Wire> values;

private:
    size_t number_of(std::string_view name) {
        const auto [entry, is_new] = numbers_.try_emplace(name, values.size());
        if (is_new) {
            values.push_back({.name = name, .is_defined = name.empty()});
        }
        return entry->second;
    }

    void define(const Names& names) {
        for (const std::string& name : names) {
            if (name.empty()) {
                continue;
            }
            Wire& value = values[touched_.emplace_back(Touch{number_of(name), false}).value];
            if (std::exchange(value.is_defined, true)) {
                fail(ErrorCode::bad_file, "the value \"{}\" is defined twice", printable(name));
            }
            value.producer = node_count();
        }
    }

    void use(const Names& names) {
        for (const std::string& name : names) {
            if (!name.empty()) {
                touched_.push_back({number_of(name), true});
            }
        }
    }

    std::pmr::monotonic_buffer_resource memory_;
    std::pmr::unordered_map<std::string_view, size_t> numbers_;
    std::vector<Touch> touched_;
    std::vector<size_t> ends_{0};
};

/// As near to the file's order as can be.
std::vector<size_t> sorted_places(const Wiring& wiring) {
    std::vector<int> waiting(wiring.node_count());
    std::multimap<size_t, size_t> readers;  // Of the nodes that have not been placed yet.
    std::vector<bool> is_placed(wiring.node_count());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    std::vector<size_t> sorted;
    for (size_t node = 0; node < wiring.node_count(); ++node) {
        for (const auto [value, reads] : wiring.touched_by(node)) {
            const std::optional<size_t> producer = wiring.values[value].producer;
            if (reads && producer && !is_placed[*producer]) {
                readers.emplace(*producer, node);
                ++waiting[node];
            }
        }
        if (waiting[node] == 0) {
            ready.push(node);
        }
        while (!ready.empty()) {
            is_placed[sorted.emplace_back(ready.top())] = true;
            ready.pop();
            for (auto [reader, end] = readers.equal_range(sorted.back()); reader != end; ++reader) {
                if (--waiting[reader->second] == 0) {
                    ready.push(reader->second);
                }
            }
        }
    }
    if (sorted.size() != wiring.node_count()) {
        fail(ErrorCode::bad_file, "its graph has a cycle");
    }
    return sorted;
}

void order(GraphProto& graph) {
    for (NodeProto& node : graph.nodes) {
        for (auto& [key, attribute] : node.attributes) {
            if (attribute.graph) {
                order(*attribute.graph);
            }
        }
    }
    Wiring wiring(graph);
    const std::vector<size_t> positions = sorted_places(wiring);
    for (auto position = positions.rbegin(); position != positions.rend(); ++position) {
        for (const Wiring::Touch& touch : wiring.touched_by(*position)) {
            Wiring::Wire& value = wiring.values[touch.value];
            if (!std::exchange(value.is_needed, true) && value.is_defined) {
                graph.nodes[*position].last_uses.emplace_back(value.name);
            }
        }
    }
    for (const Wiring::Wire& value : wiring.values) {
        if (!value.is_defined) {
            graph.captured.emplace_back(value.name);
        }
    }
    if (!std::ranges::is_sorted(positions)) {
        std::vector<NodeProto> sorted;
        for (const size_t position : positions) {
            sorted.push_back(std::move(graph.nodes[position]));
        }
        graph.nodes = std::move(sorted);
    }
}

}  // namespace

void put_in_order(GraphProto& graph) {
    order(graph);
    if (!graph.captured.empty()) {
        fail(ErrorCode::bad_file, "the value \"{}\" is used but never defined",
             printable(graph.captured.front()));
    }
}

}  // namespace tandem::onnx
