#include "onnx/interpreter.hpp"

#include "onnx/call.hpp"

namespace tandem::onnx {

std::vector<Tensor> Scope::run_inside(const GraphProto& graph, std::vector<Tensor> inputs) const {
    const Names names =
        inputs.size() == graph.inputs.size() ? graph.inputs : required_inputs(graph);
    return run_inside(graph, names, std::move(inputs));
}

std::vector<Tensor> Scope::run_inside(const GraphProto& graph, const Names& names,
                                      std::vector<Tensor> inputs) const {
    std::vector<Value> values;
    for (Tensor& input : inputs) {
        values.push_back({std::move(input)});
    }
    Scope scope = inner();
    scope.outer_ = this;
    std::vector<Tensor> outputs;
    for (const Value& value : scope.run(graph, names, std::move(values))) {
        require(value.tensor.has_value(), "output {} of a graph has no value", outputs.size());
        refuse_if_narrow(value);
        outputs.push_back(*value.tensor);
    }
    return outputs;
}

std::optional<std::vector<Tensor>> Scope::dry_run(const GraphProto& graph,
                                                  const std::vector<Tensor>& inputs) const {
    for (const int64_t least_extent : {0, 1}) {
        Scope stage = inner();
        stage.outer_ = this;
        stage.least_extent_ = least_extent;
        stage.is_dry_run_ = true;
        try {
            std::vector<Tensor> zeros;
            for (const Tensor& input : inputs) {
                zeros.push_back(stage.stand_in(input));
            }
            return stage.run_inside(graph, std::move(zeros));
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_argument) {
                throw;
            }
        }
    }
    return std::nullopt;
}

void Scope::pass_over(const NodeProto& node, std::string_view name, const GraphProto& graph) const {
    if (!tracer_.coverage().knows(&graph)) {
        Coverage::Branch branch{node.name, std::string(name), {}};
        for_each_node(graph, [&](const NodeProto& inner) { branch.nodes.push_back(inner.name); });
        tracer_.coverage().pass_over(&graph, std::move(branch));
    }
}

Tensor Scope::stand_in(const Tensor& tensor) const {
    Shape shape = tensor.shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
        shape[axis] = std::max(shape[axis], *least_extent_);
    }
    const bool serves = !is_traced(tensor) && shape == tensor.shape();
    return serves ? tensor : Tensor::full(host_, {tensor.dtype(), shape}, 0);
}

Scope Scope::inner() const {
    limits::check_nesting(depth_ + 1);
    Scope scope(model_, tracer_, host_);
    scope.opsets_ = opsets_;
    scope.depth_ = depth_ + 1;
    scope.arguments_ = arguments_;
    scope.is_dry_run_ = is_dry_run_;
    return scope;
}

std::vector<Value> Scope::run(const GraphProto& graph, const Names& names,
                              std::vector<Value> inputs) {
    require(inputs.size() == names.size(), "a graph with {} inputs is given {}", names.size(),
            inputs.size());
    tracer_.count_walked();
    if (!is_dry_run_) {
        tracer_.coverage().enter(&graph);
    }
    for (const NamedTensor& initializer : graph.initializers) {
        values_[initializer.name] = {.tensor = initializer.tensor, .bits = initializer.bits};
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
        values_[names[i]] = std::move(inputs[i]);
    }
    const auto values_of = [&](const Names& wanted) {
        std::vector<Value> values;
        for (const std::string& name : wanted) {
            values.push_back(name.empty() ? Value{} : find(name));
        }
        return values;
    };

    for (const NodeProto& node : graph.nodes) {
        tracer_.count_walked();
        tracer_.set_name(node.name);
        in_context(node_context(node.name), [&] {
            std::vector<Value> results = apply(node, values_of(node.inputs));
            for (size_t i = 0; i < node.outputs.size(); ++i) {
                if (node.outputs[i].empty()) {
                    continue;
                }
                require(i < results.size(), "{} has no output {}", printable(node.op_type), i);
                values_[node.outputs[i]] = std::move(results[i]);
            }
        });
        // A value that is still held when the tracer ends a graph has to be kept in memory.
        for (const std::string& name : node.last_uses) {
            values_.erase(name);
        }
    }
    return values_of(graph.outputs);
}

std::vector<Value> Scope::apply(const NodeProto& node, std::vector<Value> inputs) const {
    const Attributes filled =
        arguments_ != nullptr ? with_references_filled(node.attributes) : Attributes{};
    const Attributes& attributes = arguments_ != nullptr ? filled : node.attributes;
    if (const auto function = model_.functions.find(node.op_type);
        function != model_.functions.end()) {
        return call(function->second, attributes, std::move(inputs));
    }
    const Call call(node, attributes, std::move(inputs), *this);
    Results results = importers().at(node.op_type)(call);
    call.check_all_read();
    return std::move(results.values);
}

std::vector<Value> Scope::call(const FunctionProto& function, Attributes attributes,
                               std::vector<Value> inputs) const {
    attributes.insert(function.defaults.begin(), function.defaults.end());
    inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
    Scope scope = inner();
    scope.opsets_ = &function.opsets;
    scope.arguments_ = &attributes;
    return scope.run(function.body, function.body.inputs, std::move(inputs));
}

Attributes Scope::with_references_filled(const Attributes& attributes) const {
    Attributes filled;
    for (const auto& [name, attribute] : attributes) {
        if (attribute.reference.empty()) {
            filled[name] = attribute;
        } else if (const auto given = arguments_->find(attribute.reference);
                   given != arguments_->end()) {
            filled[name] = given->second;
        }
    }
    return filled;
}

Value Scope::find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) {
        return found->second;
    }
    if (outer_ != nullptr) {
        const Value value = outer_->find(name);
        return least_extent_ && value.tensor
                   ? Value{.tensor = stand_in(*value.tensor), .bits = value.bits}
                   : value;
    }
    fail(ErrorCode::unsupported, "the value \"{}\" is out of reach of the graph that reads it",
         printable(name));
}

}  // namespace tandem::onnx
