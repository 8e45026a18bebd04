#include "onnx/interpreter.hpp"

#include "onnx/call.hpp"

namespace tandem::onnx {

std::vector<Tensor> Scope::run_inside(const GraphProto& graph, std::vector<Tensor> inputs) const {
    std::vector<Value> values;
    for (Tensor& input : inputs) {
        values.push_back({std::move(input)});
    }
    Scope scope = inner();
    scope.outer_ = this;
    std::vector<Tensor> outputs;
    for (const Value& value : scope.run(graph, std::move(values))) {
        require(value.tensor.has_value(), "output {} of a graph has no value", outputs.size());
        outputs.push_back(*value.tensor);
    }
    return outputs;
}

Scope Scope::inner() const {
    limits::check_nesting(depth_ + 1);
    Scope scope(model_, tracer_, host_);
    scope.opset_ = opset_;
    scope.depth_ = depth_ + 1;
    scope.arguments_ = arguments_;
    return scope;
}

std::vector<Value> Scope::run(const GraphProto& graph, std::vector<Value> inputs) {
    require(inputs.size() == graph.inputs.size(), "a graph with {} inputs is given {}",
            graph.inputs.size(), inputs.size());
    tracer_.count_walked();
    for (const NamedTensor& initializer : graph.initializers) {
        values_[initializer.name] = {initializer.tensor};
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
        values_[graph.inputs[i]] = std::move(inputs[i]);
    }
    const auto values_of = [&](const Names& names) {
        std::vector<Value> values;
        for (const std::string& name : names) {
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
    return importers().at(node.op_type)({node, attributes, std::move(inputs), *this}).values;
}

std::vector<Value> Scope::call(const FunctionProto& function, Attributes attributes,
                               std::vector<Value> inputs) const {
    attributes.insert(function.defaults.begin(), function.defaults.end());
    inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
    Scope scope = inner();
    scope.opset_ = function.opset != 0 ? function.opset : model_.opset;
    scope.arguments_ = &attributes;
    return scope.run(function.body, std::move(inputs));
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
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
        if (const auto found = scope->values_.find(name); found != scope->values_.end()) {
            return found->second;
        }
    }
    fail(ErrorCode::unsupported, "the value \"{}\" is out of reach of the graph that reads it",
         printable(name));
}

}  // namespace tandem::onnx
