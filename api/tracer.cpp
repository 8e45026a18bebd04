#include "tracer.hpp"

#include <algorithm>

#include "file_contents.hpp"
#include "limits.hpp"

namespace tandem {

std::shared_ptr<Tracer> Tracer::start(const Device& host, TensorTypes inputs, Constants constants) {
    std::shared_ptr<Tracer> tracer(new Tracer(host, constants));
    for (const TensorType& type : inputs) {
        type.bytes();  // Throws if no tensor can have this size.
        tracer->nodes_.place(tracer->nodes_.make({type}));
    }
    tracer->input_count_ = inputs.size();
    return tracer;
}

void Tracer::attach(StageRunner& runner, const RunOptions* options, Coverage* coverage) {
    runner_ = &runner;
    options_ = options;
    coverage_ = coverage;
}

void Tracer::count_walked() {
    limits::stop_if_cancelled(options_);
    if (++walked_ > limits::walked_nodes) {
        fail(ErrorCode::unsupported, "with its loops unrolled, the model has over {} nodes to walk",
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
    return tensor_for(nodes_.place(nodes_.make({type})));
}

Tensor Tracer::record(const Op& op, std::span<const Tensor> inputs, const Epilogue& epilogue) {
    std::vector<NodeId> ids;
    ids.reserve(inputs.size());
    types_.clear();
    for (const Tensor& input : inputs) {
        ids.push_back(node_for(input));
        types_.push_back(input.type());
    }
    return tensor_for(nodes_.place_operator(nodes_.make({.type = infer(op, types_, epilogue),
                                                         .op = op,
                                                         .inputs = std::move(ids),
                                                         .epilogue = epilogue,
                                                         .name = name_,
                                                         .origin = origin_})));
}

const Node* Tracer::producer(const Tensor& tensor) const {
    const auto& state = Internals::of(tensor);
    return state.tracer && nodes_[state.node].node.op ? &nodes_[state.node].node : nullptr;
}

std::vector<Tensor> Tracer::inputs_of(const Node& node) {
    std::vector<Tensor> tensors;
    tensors.reserve(node.inputs.size());
    for (const NodeId input : node.inputs) {
        tensors.push_back(tensor_for(input));
    }
    return tensors;
}

Tensor Tracer::value_of(const Tensor& tensor) {
    if (!has_stages()) {
        fail(ErrorCode::unsupported,
             "its size depends on the data, so it can be run eagerly but not traced");
    }
    if (node_for(tensor) >= input_count_) {
        run_so_far();
    }
    const NodeId id = node_for(tensor);
    if (!known_values_.contains(id)) {
        known_values_.emplace(id, runner_->read(name_, id));
    }
    return known_values_.at(id);
}

std::vector<Tensor> Tracer::repeat(std::shared_ptr<const Loop> loop,
                                   std::span<const Tensor> arguments) {
    run_so_far();
    std::vector<StageValue> values;
    for (const Tensor& argument : arguments) {
        values.push_back(is_traced(argument) ? StageValue(node_for(argument))
                                             : copy_of(argument, host_));
    }
    std::vector<Tensor> results;
    for (const TensorType& type : runner_->repeat(name_, std::move(loop), std::move(values))) {
        results.push_back(add_input(type));
    }
    input_count_ = nodes_.size();
    return results;
}

void Tracer::run_so_far() {
    std::vector<std::shared_ptr<const Internals::TensorState>> in_use;
    std::vector<NodeId> outputs;
    std::vector<size_t> kept;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
        if (auto state = nodes_[id].handle.lock()) {
            in_use.push_back(std::move(state));
            kept.push_back(id < input_count_ ? id : input_count_ + outputs.size());
            if (id >= input_count_) {
                outputs.push_back(id);
            }
        }
    }
    runner_->run(nodes_.take_graph(outputs), std::move(kept));

    for (const auto& state : in_use) {
        NodeTable::Entry& input = nodes_.make({state->type});
        input.handle = state;
        nodes_.place(input);
    }
    input_count_ = nodes_.size();
    known_values_.clear();
}

Graph Tracer::finish(std::span<const Tensor> outputs) {
    std::vector<NodeId> ids;
    for (const Tensor& output : outputs) {
        ids.push_back(node_for(output));
    }
    finished_ = true;
    return nodes_.take_graph(ids);
}

Tensor Tracer::tensor_for(NodeTable::Entry& entry) {
    if (entry.node.constant) {
        return entry.values;
    }
    auto state = entry.handle.lock();
    if (!state) {
        state = std::make_shared<const Internals::TensorState>(
            Internals::TensorState{.type = entry.node.type,
                                   .device = host_,
                                   .tracer = shared_from_this(),
                                   .node = entry.id});
        entry.handle = state;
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
    using enum Constant::Origin;
    return nodes_.place(
        nodes_.constant(kept(tensor), host_, constants_ == Constants::copied ? weights : folded));
}

}  // namespace tandem
