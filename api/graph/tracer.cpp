#include "graph/tracer.hpp"

#include <algorithm>

namespace tandem {
namespace {

/// Whether an operator with one input gives that input back.
bool does_nothing(const Op& op, const TensorType& input, const TensorType& output) {
    const Overloaded judge{
        [](const Reshape&) { return true; },
        [](const Cast&) { return true; },
        [](const Expand&) { return true; },
        [](const Transpose& t) { return std::is_sorted(t.axes.begin(), t.axes.end()); },
        [](const Slice& s) { return s.steps == filled(s.steps.rank(), 1); },
        [](const Pad&) { return true; },
        [](const auto&) { return false; }};
    return input == output && std::visit(judge, op);
}

}  // namespace

std::shared_ptr<Tracer> Tracer::start(const Device& host, TensorTypes inputs, Constants constants) {
    std::shared_ptr<Tracer> tracer(new Tracer(host, constants));
    for (const TensorType& type : inputs) {
        type.bytes();  // Throws if no tensor can have this size.
        tracer->nodes_.push_back({type});
    }
    tracer->input_count_ = inputs.size();
    return tracer;
}

std::vector<Tensor> Tracer::inputs() {
    std::vector<Tensor> tensors;
    for (NodeId id = 0; id < input_count_; ++id) {
        tensors.push_back(tensor_for(id));
    }
    return tensors;
}

Tensor Tracer::record(const Op& op, std::span<const Tensor> inputs, const Epilogue& epilogue) {
    Node node{.type = {}, .op = op, .epilogue = epilogue, .name = name_};
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
        node.inputs.push_back(node_for(input));
        types.push_back(input.type());
    }
    node.type = infer(op, std::span(types).first(types.size() - operand_count(epilogue)));

    const Node& first = nodes_[node.inputs[0]];
    if (node.as<Transpose>() != nullptr) {
        return tensor_for(add_transpose(std::move(node)));
    }
    if (node.as<Reshape>() != nullptr && first.as<Reshape>() != nullptr) {
        node.inputs = first.inputs;
    }
    return tensor_for(add(std::move(node)));
}

NodeId Tracer::add(Node node) {
    if (does_nothing(*node.op, nodes_[node.inputs[0]].type, node.type)) {
        return node.inputs[0];
    }
    nodes_.push_back(std::move(node));
    return nodes_.size() - 1;
}

NodeId Tracer::add_transpose(Node node) {
    auto& op = std::get<Transpose>(*node.op);
    const Node& first = nodes_[node.inputs[0]];
    if (const auto* earlier = first.as<Transpose>()) {
        op.axes = op.permute(earlier->axes);
        node.inputs = first.inputs;
    }
    const auto [entry, is_new] =
        transposes_.try_emplace({node.inputs[0], {op.axes.begin(), op.axes.end()}});
    if (is_new) {
        entry->second = add(std::move(node));
    }
    return entry->second;
}

const Node* Tracer::producer(const Tensor& tensor) const {
    const auto& state = Internals::of(tensor);
    return state.tracer && nodes_[state.node].op ? &nodes_[state.node] : nullptr;
}

std::vector<Tensor> Tracer::inputs_of(const Node& node) {
    std::vector<Tensor> tensors;
    for (const NodeId input : node.inputs) {
        tensors.push_back(tensor_for(input));
    }
    return tensors;
}

Graph Tracer::finish(std::span<const Tensor> outputs) {
    Graph graph{.nodes = {}, .input_count = input_count_, .outputs = {}};
    for (const Tensor& output : outputs) {
        graph.outputs.push_back(node_for(output));
    }
    finished_ = true;
    graph.nodes.assign(std::move_iterator(nodes_.begin()), std::move_iterator(nodes_.end()));
    nodes_.clear();
    return pruned(std::move(graph));
}

Tensor Tracer::tensor_for(NodeId id) {
    const Node& node = nodes_[id];
    return node.constant ? *node.constant
                         : Internals::tensor({node.type, host_, nullptr, shared_from_this(), id});
}

NodeId Tracer::node_for(const Tensor& tensor) {
    const auto& state = Internals::of(tensor);
    require(!finished_ && (!state.tracer || state.tracer.get() == this),
            "a traced tensor was used outside the call to Model::trace that made it");
    if (state.tracer) {
        return state.node;
    }
    if (constants_ == Constants::copied) {
        nodes_.push_back({.type = state.type, .constant = copy_of(tensor, host_)});
        return nodes_.size() - 1;
    }
    // The node keeps the tensor alive, so its address stays its own.
    const auto [entry, is_new] = constant_ids_.try_emplace(&state, nodes_.size());
    if (is_new) {
        nodes_.push_back({.type = state.type, .constant = tensor});
    }
    return entry->second;
}

}  // namespace tandem
