#include "node_table.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "file_contents.hpp"
#include "limits.hpp"

namespace tandem {
namespace {

std::uint32_t hash_of(const Node& node) {
    size_t hash = std::hash<const void*>()(name_of(*node.op));
    const auto mix = [&hash](size_t value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15; };
    std::ranges::for_each(node.inputs, mix);
    std::ranges::for_each(node.type.shape, mix);
    return hash >> 32;
}

/// Shapes, flags and positions are known by their contents, and other constants by their address.
bool is_known_by_contents(const Internals::TensorState& state) {
    const size_t most_bytes = state.type.dtype == DType::i64 ? 1 << 15 : 128;
    return state.type.bytes() <= most_bytes && (!state.constant || state.constant->cost() == 0);
}

const void* address_of(const Tensor& tensor) {
    const auto& state = Internals::of(tensor);
    return state.constant ? static_cast<const void*>(state.constant.get()) : &state;
}

}  // namespace

NodeTable::Entry& NodeTable::make(Node&& node) {
    if (blocks_.empty() || blocks_.back().size() == blocks_.back().capacity()) {
        const size_t count = std::min<size_t>(blocks_.size() + 1, 8) * 16;
        blocks_.emplace_back().reserve(count);
    }
    Entry& entry = blocks_.back().emplace_back();
    entry.node = std::move(node);
    return entry;
}

NodeId NodeTable::place(Entry& entry) {
    if (entry.id == unplaced) {
        entry.id = placed_.size();
        placed_.push_back(&entry);
        if (const auto state = entry.handle.lock()) {
            state->node = entry.id;
        }
    }
    return entry.id;
}

NodeId NodeTable::place_operator(Entry& entry) {
    Node& node = entry.node;
    const Node& first = placed_[node.inputs[0]]->node;
    if (auto* op = std::get_if<Transpose>(&*node.op); op && first.as<Transpose>()) {
        op->axes = op->permute(first.as<Transpose>()->axes);
        node.inputs = first.inputs;
    } else if (node.as<Reshape>() && first.as<Reshape>()) {
        node.inputs = first.inputs;
    }
    if (placed_[node.inputs[0]]->node.type == node.type &&
        traits_of(*node.op).is_identity_on_same_type) {
        return node.inputs[0];
    }

    if (latest_.size() < 2 * size() + 2) {
        const size_t slots = std::bit_ceil(4 * size() + 64);
        for (const Latest& earlier : std::exchange(latest_, std::vector<Latest>(slots))) {
            if (earlier.id != 0) {
                latest_with(earlier.hash) = earlier;
            }
        }
    }
    const std::uint32_t hash = hash_of(node);
    Latest& latest = latest_with(hash);
    if (latest.id != 0 && same_operation(placed_[latest.id]->node, node)) {
        return latest.id;
    }
    if (size() >= limits::nodes) {
        fail(ErrorCode::unsupported, "with its loops unrolled, the model has over {} nodes",
             limits::nodes);
    }
    latest = {hash, static_cast<std::uint32_t>(place(entry))};
    return entry.id;
}

NodeTable::Latest& NodeTable::latest_with(std::uint32_t hash) {
    for (size_t slot = hash;; ++slot) {
        Latest& latest = latest_[slot & (latest_.size() - 1)];
        if (latest.id == 0 || latest.hash == hash) {
            return latest;
        }
    }
}

NodeTable::Entry& NodeTable::constant(const Tensor& tensor, const Device& host,
                                      Constant::Origin origin) {
    const auto& state = Internals::of(tensor);
    const HostBufferPtr contents = is_known_by_contents(state) ? host_buffer_of(tensor) : nullptr;
    const std::hash<const void*> by_address;
    const size_t hash = contents ? std::hash<std::string_view>()(text_of(*contents))
                                 : by_address(address_of(tensor));
    for (auto [known, end] = constants_.equal_range(hash); known != end; ++known) {
        Entry& entry = *known->second;
        if (address_of(tensor) == address_of(entry.source) ||
            address_of(tensor) == address_of(entry.values) ||
            (contents && entry.node.type == state.type &&
             text_of(*contents) == text_of(*host_buffer_of(entry.source)))) {
            return entry;
        }
    }
    Entry& entry = make({.type = state.type, .constant = constant_of(tensor, origin)});
    entry.source = tensor;
    entry.values = state.constant ? tensor : tensor_of(host, entry.node.constant);
    constants_.emplace(hash, &entry);
    if (!state.constant && !contents) {
        constants_.emplace(by_address(address_of(entry.values)), &entry);
    }
    return entry;
}

std::vector<int> NodeTable::use_counts(const std::vector<NodeId>& outputs) const {
    return count_uses(size(), outputs, [&](NodeId id) -> const Node& { return placed_[id]->node; });
}

std::vector<NodeTable::Entry*> NodeTable::unplace() {
    for (Entry* entry : placed_) {
        entry->id = unplaced;
    }
    std::ranges::fill(latest_, Latest());
    return std::exchange(placed_, {});
}

Graph NodeTable::take_graph(const std::vector<NodeId>& outputs) {
    const std::vector<int> uses = use_counts(outputs);
    Graph graph;
    graph.nodes.reserve(size() + outputs.size());
    std::vector<NodeId> new_ids(size());
    for (const bool inputs : {true, false}) {
        graph.input_count = graph.nodes.size();
        for (Entry*& entry : placed_) {
            if (entry == nullptr ||
                (inputs ? entry->node.op || entry->node.constant : uses[entry->id] == 0)) {
                continue;
            }
            for (NodeId& input : entry->node.inputs) {
                input = new_ids[input];
            }
            new_ids[entry->id] = graph.nodes.size();
            graph.nodes.push_back(std::move(std::exchange(entry, nullptr)->node));
        }
    }
    graph.outputs = values_at(new_ids, outputs);
    *this = {};
    return graph;
}

}  // namespace tandem
