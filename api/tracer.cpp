#include "tracer.hpp"

#include <algorithm>

#include "file_contents.hpp"
#include "limits.hpp"

namespace tandem {
namespace {

/// Shapes, axes and flags are no larger than this.
constexpr size_t small_bytes = 128;

size_t hash_of(const Node& node) {
    size_t hash = node.op->index();
    const auto mix = [&hash](size_t value) { hash = (hash ^ value) * 0x100000001b3; };
    std::ranges::for_each(node.inputs, mix);
    std::ranges::for_each(node.type.shape, mix);
    mix(std::hash<std::string_view>{}(name_of(*node.op)));
    return hash;
}

/// Small constants are known by their contents, and others by their address.
std::string identity_of(const Tensor& tensor) {
    const auto& state = Internals::of(tensor);
    if (state.type.bytes() > small_bytes || (state.constant && state.constant->cost() > 0)) {
        return fmt::format("{}",
                           state.constant ? fmt::ptr(state.constant.get()) : fmt::ptr(&state));
    }
    std::string bytes(state.type.bytes(), '\0');
    tensor.read_bytes(std::as_writable_bytes(std::span(bytes)));
    return to_string(state.type) + bytes;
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

void Tracer::attach(std::vector<Tensor> values, Evaluate evaluate, const RunOptions* options) {
    options_ = options;
    values_ = std::move(values);
    evaluate_ = std::move(evaluate);
}

void Tracer::count_walked() {
    limits::stop_if_cancelled(options_);
    if (++walked_ > limits::walked_nodes) {
        fail(ErrorCode::unsupported, "its loops go through over {} nodes with no look at the data",
             limits::walked_nodes);
    }
}

std::vector<Tensor> Tracer::inputs() {
    std::vector<Tensor> tensors;
    for (NodeId id = 0; id < input_count_; ++id) {
        tensors.push_back(tensor_for(id));
    }
    return tensors;
}

Tensor Tracer::add_input(const TensorType& type) {
    nodes_.push_back({type});
    return tensor_for(nodes_.size() - 1);
}

Tensor Tracer::record(const Op& op, std::span<const Tensor> inputs, const Epilogue& epilogue) {
    Node node{.type = {}, .op = op, .epilogue = epilogue, .name = name_, .origin = origin_};
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
        node.inputs.push_back(node_for(input));
        types.push_back(input.type());
    }
    node.type = infer(op, types, epilogue);
    merge_with_producer(node);
    return tensor_for(add(std::move(node)));
}

void Tracer::merge_with_producer(Node& node) const {
    const Node& first = nodes_[node.inputs[0]];
    if (auto* op = std::get_if<Transpose>(&*node.op); op && first.as<Transpose>()) {
        op->axes = op->permute(first.as<Transpose>()->axes);
        node.inputs = first.inputs;
    } else if (node.as<Reshape>() && first.as<Reshape>()) {
        node.inputs = first.inputs;
    }
}

NodeId Tracer::add(Node node) {
    if (nodes_[node.inputs[0]].type == node.type && traits_of(*node.op).is_identity_on_same_type) {
        return node.inputs[0];
    }
    const auto [latest, is_first] = latest_alike_.try_emplace(hash_of(node));
    if (!is_first && same_operation(nodes_[latest->second], node)) {
        return latest->second;
    }
    if (std::ssize(nodes_) >= limits::nodes) {
        fail(ErrorCode::unsupported, "with its loops unrolled, the model has over {} nodes",
             limits::nodes);
    }
    nodes_.push_back(std::move(node));
    return latest->second = nodes_.size() - 1;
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

Tensor Tracer::value_of(const Tensor& tensor) {
    if (!evaluate_) {
        fail(ErrorCode::unsupported,
             "its size depends on the data, so it can be run eagerly but not traced");
    }
    if (node_for(tensor) >= values_.size()) {
        run_so_far();
    }
    const NodeId id = node_for(tensor);
    Tensor value = copy_of(values_[id], host_);
    depends_on_data_ = depends_on_data_ || tensor.type().bytes() > small_bytes;
    if (!depends_on_data_) {
        consulted_[id] = value;
    }
    return value;
}

void Tracer::run_so_far() {
    std::vector<std::shared_ptr<const Internals::TensorState>> in_use;
    std::vector<NodeId> outputs;
    for (NodeId id = 0; id < handles_.size(); ++id) {
        if (auto state = handles_[id].lock()) {
            in_use.push_back(std::move(state));
            if (id >= input_count_) {
                outputs.push_back(id);
            }
        }
    }
    const std::vector<Tensor> results = evaluate_(name_, take_graph(outputs), values_);

    std::vector<Tensor> values;
    auto next_result = results.begin();
    for (const auto& state : in_use) {
        values.push_back(state->node < input_count_ ? values_[state->node] : *next_result++);
        state->node = nodes_.size();
        handles_.push_back(state);
        nodes_.push_back({state->type});
    }
    values_ = std::move(values);
    input_count_ = values_.size();
    walked_ = 0;
    depends_on_data_ = true;
}

Graph Tracer::take_graph(std::vector<NodeId> outputs) {
    Graph graph{{std::move_iterator(nodes_.begin()), std::move_iterator(nodes_.end())},
                input_count_,
                std::move(outputs)};
    nodes_.clear();
    handles_.clear();
    constant_ids_.clear();
    constant_tensors_.clear();
    latest_alike_.clear();
    return pruned(with_inputs_first(std::move(graph)));
}

Graph Tracer::finish(std::span<const Tensor> outputs) {
    std::vector<NodeId> ids;
    for (const Tensor& output : outputs) {
        ids.push_back(node_for(output));
    }
    finished_ = true;
    return take_graph(std::move(ids));
}

Tensor Tracer::tensor_for(NodeId id) {
    const Node& node = nodes_[id];
    if (node.constant) {
        return constant_tensors_.at(id);
    }
    handles_.resize(nodes_.size());
    auto state = handles_[id].lock();
    if (!state) {
        state = std::make_shared<const Internals::TensorState>(Internals::TensorState{
            .type = node.type, .device = host_, .tracer = shared_from_this(), .node = id});
        handles_[id] = state;
    }
    return Internals::tensor(std::move(state));
}

Tensor Tracer::kept(const Tensor& tensor) {
    const auto& state = Internals::of(tensor);
    if (constants_ == Constants::shared || state.tracer || state.constant) {
        return tensor;
    }
    const Tensor copy = copy_of(tensor, host_);
    Tensor& earlier = copies_.try_emplace(&state, copy).first->second;
    if (earlier.type() != copy.type() ||
        text_of(*host_buffer_of(earlier)) != text_of(*host_buffer_of(copy))) {
        earlier = copy;
    }
    copies_.insert_or_assign(&Internals::of(earlier), earlier);  // A copy stands for itself.
    return earlier;
}

NodeId Tracer::node_for(const Tensor& tensor) {
    const auto& state = Internals::of(tensor);
    require(!finished_ && (!state.tracer || state.tracer.get() == this),
            "a traced tensor was used outside the call to Model::trace that made it");
    if (state.tracer) {
        return state.node;
    }
    // The tensor is kept alive, so its address stays its own.
    const Tensor constant = kept(tensor);
    const auto [entry, is_new] = constant_ids_.try_emplace(identity_of(constant), nodes_.size());
    if (is_new) {
        constant_tensors_.emplace(nodes_.size(), constant);
        nodes_.push_back({.type = state.type, .constant = constant_of(constant)});
    }
    return entry->second;
}

}  // namespace tandem
