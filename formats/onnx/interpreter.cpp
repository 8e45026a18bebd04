#include "onnx/interpreter.hpp"

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// Zeros in place of what is traced, or has an extent below the least.
Values stand_ins(Values values, int64_t least_extent, const Device& host) {
    const auto stand_in = [&](const Tensor& tensor) {
        Shape shape = tensor.shape();
        for (int axis = 0; axis < shape.rank(); ++axis) {
            shape[axis] = std::max(shape[axis], least_extent);
        }
        const bool serves = !is_traced(tensor) && shape == tensor.shape();
        return serves ? tensor : Tensor::full(host, {tensor.dtype(), shape}, 0);
    };
    for (Value& value : values) {
        if (value.tensor) {
            value = {.tensor = stand_in(*value.tensor), .bits = value.bits};
        } else if (value.sequence) {
            Tensors tensors;
            std::ranges::transform(*value.sequence, std::back_inserter(tensors), stand_in);
            value = sequence_of(std::move(tensors));
        }
    }
    return values;
}

}  // namespace

Values Scope::captured_by(const GraphProto& graph) const {
    Values values;
    for (const std::string& name : graph.captured) {
        if (program_ == nullptr || !program_->slots.contains(name)) {
            fail(ErrorCode::unsupported,
                 "the value \"{}\" is out of reach of the graph that reads it", printable(name));
        }
        values.push_back(at(program_->slots.at(name)));
    }
    return values;
}

Values Scope::run(const GraphProto& graph, Values inputs, const Values& captured) const {
    const Names names =
        inputs.size() == graph.inputs.size() ? graph.inputs : required_inputs(graph);
    return run(graph, names, std::move(inputs), captured);
}

Values Scope::run(const GraphProto& graph, const Names& names, Values inputs,
                  const Values& captured) const {
    inputs.insert(inputs.end(), captured.begin(), captured.end());
    return Scope(setting_, tracer_, draws_).walk(graph, names, std::move(inputs));
}

std::optional<Values> Scope::dry_run(const GraphProto& graph, const Values& inputs) const {
    const Device& host = setting_.host;
    Scope dry(setting_, tracer_, {.seed = {scalar_tensor(host, DType::i64, 0)}});
    dry.setting_.is_dry_run = true;
    for (const int64_t least_extent : {0, 1}) {
        try {
            return dry.run(graph, stand_ins(inputs, least_extent, host),
                           stand_ins(captured_by(graph), least_extent, host));
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_argument) {
                throw;
            }
        }
    }
    return std::nullopt;
}

void Scope::pass_over(const NodeProto& node, std::string_view name, const GraphProto& graph) const {
    if (Coverage* coverage = tracer_.coverage(); coverage != nullptr && !coverage->knows(&graph)) {
        Coverage::Branch branch{node.name, std::string(name), {}};
        for_each_node(graph, [&](const NodeProto& inner) { branch.nodes.push_back(inner.name); });
        coverage->pass_over(&graph, std::move(branch));
    }
}

Values Scope::walk(const GraphProto& graph, const Names& names, Values values) {
    require(values.size() == names.size() + graph.captured.size(),
            "a graph with {} inputs is given {}", names.size(),
            values.size() - graph.captured.size());
    limits::check_nesting(++setting_.depth);
    tracer_.count_walked();
    if (tracer_.coverage() != nullptr && !setting_.is_dry_run) {
        tracer_.coverage()->enter(&graph);
    }
    const auto fold = [&](const NodeProto& node, const Values& inputs) {
        return in_node(node.name, [&] { return apply(node, inputs); });
    };
    program_ = &setting_.model->programs->of(*setting_.model, graph, names, fold);
    values_ = std::move(values);
    values_.resize(program_->value_count);

    std::vector<const Value*> inputs;
    for (const Program::Instruction& instruction : program_->instructions) {
        const NodeProto& node = *instruction.node;
        tracer_.count_walked();
        tracer_.set_name(node.name);
        inputs.clear();
        for (const Program::Slot slot : instruction.inputs) {
            inputs.push_back(&at(slot));
        }
        in_node(node.name, [&] {
            Values results = apply(node, instruction.importer, inputs);
            for (size_t i = 0; i < instruction.outputs.size(); ++i) {
                if (instruction.outputs[i] != Program::nothing) {
                    if (i >= results.size()) {
                        fail(ErrorCode::invalid_argument, "{} has no output {}",
                             printable(node.op_type), i);
                    }
                    values_[instruction.outputs[i]] = std::move(results[i]);
                }
            }
        });
        // A value that is still held when the tracer ends a graph has to be kept in memory.
        for (const Program::Slot slot : instruction.last_uses) {
            values_[slot] = {};
        }
    }
    Values outputs;
    for (const Program::Slot slot : program_->outputs) {
        outputs.push_back(at(slot));
    }
    return outputs;
}

Values Scope::apply(const NodeProto& node, const Values& inputs) const {
    std::vector<const Value*> addresses;
    for (const Value& input : inputs) {
        addresses.push_back(&input);
    }
    const bool is_function = setting_.model->functions.contains(node.op_type);
    return apply(node, is_function ? nullptr : importers().at(node.op_type), addresses);
}

Values Scope::apply(const NodeProto& node, Importer importer, Inputs inputs) const {
    const Attributes filled =
        setting_.arguments ? with_references_filled(node.attributes) : Attributes{};
    const Attributes& attributes = setting_.arguments ? filled : node.attributes;
    if (importer == nullptr) {
        return call(setting_.model->functions.at(node.op_type), attributes, inputs);
    }
    const Call call(node, attributes, inputs, *this);
    Results results = importer(call);
    call.check_all_read();
    return std::move(results.values);
}

Values Scope::call(const FunctionProto& function, Attributes attributes, Inputs inputs) const {
    attributes.insert(function.defaults.begin(), function.defaults.end());
    Values values;
    for (const Value* input : inputs) {
        values.push_back(*input);
    }
    values.resize(std::max(values.size(), function.body.inputs.size()));
    Scope scope(setting_, tracer_, draws_);
    scope.setting_.opsets = &function.opsets;
    scope.setting_.arguments = std::make_shared<const Attributes>(std::move(attributes));
    return scope.walk(function.body, function.body.inputs, std::move(values));
}

Attributes Scope::with_references_filled(const Attributes& attributes) const {
    Attributes filled;
    for (const auto& [name, attribute] : attributes) {
        if (attribute.reference.empty()) {
            filled[name] = attribute;
        } else if (const auto given = setting_.arguments->find(attribute.reference);
                   given != setting_.arguments->end()) {
            filled[name] = given->second;
        }
    }
    return filled;
}

}  // namespace tandem::onnx
