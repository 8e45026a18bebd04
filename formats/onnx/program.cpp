#include "onnx/program.hpp"

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

bool may_fold(const Program::Instruction& instruction) {
    const auto is_plain = [](const auto& entry) {
        return !entry.second.graph && entry.second.reference.empty();
    };
    return instruction.importer != nullptr && !is_random(*instruction.node) &&
           std::ranges::all_of(instruction.node->attributes, is_plain) &&
           std::ranges::all_of(instruction.inputs, [](Program::Slot slot) { return slot < 0; });
}

/// A large result would be held for as long as the model is, unless its values are put off.
bool is_light(const Value& value) {
    constexpr size_t most_bytes = 64 << 10;
    return !value.sequence && (!value.tensor || Internals::of(*value.tensor).constant ||
                               value.tensor->type().bytes() <= most_bytes);
}

Value as_weights(Value value) {
    if (value.tensor) {
        value.tensor = tensor_of(value.tensor->device(),
                                 constant_of(*value.tensor, Constant::Origin::weights));
    }
    return value;
}

}  // namespace

Program::Program(const ModelProto& model, const GraphProto& graph, const Names& inputs,
                 const Fold& fold) {
    slots.reserve(graph.nodes.size() + graph.initializers.size());
    instructions.reserve(graph.nodes.size());
    const auto add_constant = [&](Value value) {
        constants.push_back(std::move(value));
        return ~static_cast<Slot>(constants.size() - 1);
    };
    const auto slots_of = [&](const Names& names) {
        std::vector<Slot> found;
        found.reserve(names.size());
        for (const std::string& name : names) {
            const auto slot = slots.find(name);
            if (!name.empty() && slot == slots.end()) {
                fail(ErrorCode::invalid_argument, "the input \"{}\" of a graph has no value",
                     printable(name));
            }
            found.push_back(name.empty() ? nothing : slot->second);
        }
        return found;
    };
    for (const NamedTensor& initializer : graph.initializers) {
        slots[initializer.name] =
            add_constant({.tensor = initializer.tensor, .bits = initializer.bits});
    }
    for (const Names* names : {&inputs, &graph.captured}) {
        for (const std::string& name : *names) {
            slots[name] = value_count++;
        }
    }

    for (const NodeProto& node : graph.nodes) {
        Instruction instruction{
            &node, model.functions.contains(node.op_type) ? nullptr : importers().at(node.op_type),
            slots_of(node.inputs)};
        Values folded;
        if (may_fold(instruction)) {
            Values given;
            for (const Slot slot : instruction.inputs) {
                given.push_back(constants[~slot]);
            }
            folded = fold(node, given);
        }
        const bool is_folded = !folded.empty() && folded.size() >= node.outputs.size() &&
                               std::ranges::all_of(folded, is_light);
        for (size_t i = 0; i < node.outputs.size(); ++i) {
            slots[node.outputs[i]] =
                is_folded ? add_constant(as_weights(folded[i])) : value_count++;
        }
        if (!is_folded) {
            instruction.outputs = slots_of(node.outputs);
            instruction.last_uses = slots_of(node.last_uses);
            std::erase_if(instruction.last_uses, [](Slot slot) { return slot < 0; });
            instructions.push_back(std::move(instruction));
        }
    }
    outputs = slots_of(graph.outputs);
}

const Program& Programs::of(const ModelProto& model, const GraphProto& graph, const Names& inputs,
                            const Program::Fold& fold) {
    // Folding never runs a graph, so it never comes back here.
    const std::scoped_lock lock(mutex_);
    auto& [names, program] = *programs_[&graph].try_emplace(inputs).first;
    if (!program) {
        program = std::make_unique<const Program>(model, graph, names, fold);
    }
    return *program;
}

bool is_random(const NodeProto& node) {
    return node.op_type.starts_with("Random") || node.op_type == "Bernoulli" ||
           node.op_type == "Multinomial";
}

}  // namespace tandem::onnx
