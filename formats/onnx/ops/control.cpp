// If, Loop and Scan.
#include <algorithm>
#include <utility>

#include "onnx/call.hpp"
#include "onnx/passes.hpp"

namespace tandem::onnx {
namespace {

Values followed_by(Values first, const Values& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

size_t size_of_body(const GraphProto& body) {
    size_t nodes = 0;
    for_each_node(body, [&](const NodeProto&) { ++nodes; });
    return nodes;
}

const ValueInfo* declaration_of(const GraphProto& graph, const std::string& name) {
    const auto found = graph.declared.find(name);
    return found != graph.declared.end() ? &found->second : nullptr;
}

/// A scan output of a body that never runs. An extent that neither the file nor a dry run can tell
/// is 0, as in ONNX Runtime.
Tensor without_rows(const Call& call, size_t position, const Values& arguments) {
    const GraphProto& body = call.graph("body");
    const ValueInfo* declared = declaration_of(body, body.outputs[position]);
    TensorType type{declared != nullptr ? declared->dtype : DType::f32};
    bool whole = declared != nullptr && declared->shape;
    for (const Dimension& dimension : whole ? *declared->shape : std::vector<Dimension>{}) {
        type.shape.push_back(dimension.extent.value_or(0));
        whole = whole && dimension.extent;
    }
    const std::optional<Values> results =
        whole ? std::nullopt : call.scope().dry_run(body, arguments);
    require(results || declared != nullptr,
            "it has no passes, and its body does not give the type of \"{}\"",
            printable(body.outputs[position]));
    type = results ? tensor_in((*results)[position]).type() : type;
    return Tensor::full(call.host(), {type.dtype, joined({{0}, type.shape})}, 0);
}

/// A loop's counter or condition, which its body may declare as a vector of one.
Tensor as_declared(const GraphProto& body, size_t position, const Tensor& x) {
    const ValueInfo* declared =
        position < body.inputs.size() ? declaration_of(body, body.inputs[position]) : nullptr;
    return declared != nullptr && declared->shape
               ? reshape(x, filled(declared->shape->empty() ? 0 : 1, 1))
               : x;
}

Values loop_arguments(const GraphProto& body, const Tensor& counter, const Values& carried) {
    const Tensor yes = scalar_tensor(counter.device(), DType::boolean, true);
    return followed_by({{as_declared(body, 0, counter)}, {as_declared(body, 1, yes)}}, carried);
}

/// A carried value to whose end each pass adds a piece. It is gathered and not carried, so that
/// every pass has the same types, and no piece is copied again and again.
struct Growing {
    size_t position;
    const NodeProto* join;  ///< A SequenceInsert or a Concat.

    static Value emptied(const Value& whole) {
        if (!whole.tensor) {
            return sequence_of({});
        }
        // Concat passes over an empty vector, whatever its axis.
        return {Tensor::full(whole.tensor->device(), {whole.tensor->dtype(), {0}}, 0)};
    }

    Value joined_to(const Value& first, const Tensors& pieces, const Scope& scope) const {
        Tensors all = first.tensor ? Tensors{*first.tensor} : *first.sequence;
        all.insert(all.end(), pieces.begin(), pieces.end());
        return first.tensor ? scope.apply(*join, values_of(all)).at(0)
                            : sequence_of(std::move(all));
    }
};

/// None if the body does anything else with the value.
std::optional<Growing> as_growing(const GraphProto& body, size_t carried, const Value& initial) {
    if (2 + carried >= body.inputs.size() || !(initial.tensor || initial.sequence)) {
        return std::nullopt;
    }
    const std::string& before = body.inputs[2 + carried];
    const std::string& after = body.outputs[1 + carried];
    int64_t uses =
        std::ranges::count(body.outputs, before) + std::ranges::count(body.outputs, after);
    for_each_node(body, [&](const NodeProto& node) {
        uses += std::ranges::count(node.inputs, before) + std::ranges::count(node.inputs, after);
        for (const auto& [name, attribute] : node.attributes) {
            uses += attribute.graph ? std::ranges::count(attribute.graph->captured, before) +
                                          std::ranges::count(attribute.graph->captured, after)
                                    : 0;
        }
    });
    const auto join = std::ranges::find_if(body.nodes, [&](const NodeProto& node) {
        return node.op_type == (initial.tensor ? "Concat" : "SequenceInsert") &&
               node.inputs.size() == 2 && node.inputs[0] == before && node.outputs == Names{after};
    });
    return uses == 2 && join != body.nodes.end() ? std::optional(Growing{carried, &*join})
                                                 : std::nullopt;
}

/// A loop with a count and no condition runs to its count, whatever its body says.
Results import_loop(const Call& call) {
    const GraphProto& body = call.graph("body");
    const Values initial = call.values(2);
    require(body.outputs.size() > initial.size(), "its body has too few outputs");
    const size_t scanned = body.outputs.size() - 1 - initial.size();
    Passes passes{.count = call.optional(0),
                  .starts = call.optional(1),
                  .carried = initial,
                  .fixed = call.scope().captured_by(body),
                  .gathered = {scanned, Loop::Gathered::stacked},
                  .body_nodes = size_of_body(body),
                  .body = {}};
    std::vector<Growing> growing;
    for (size_t i = 0; i < initial.size(); ++i) {
        const ValueInfo* declared =
            2 + i < body.inputs.size() ? declaration_of(body, body.inputs[2 + i]) : nullptr;
        passes.are_optional.push_back(declared != nullptr && declared->is_optional);
        if (const std::optional<Growing> found = as_growing(body, i, initial[i])) {
            growing.push_back(*found);
            passes.carried[i] = Growing::emptied(initial[i]);
            passes.gathered.push_back(Loop::Gathered::as_sequence);
        }
    }
    passes.body = [&body, growing, conditional = passes.starts || !passes.count](
                      const Scope& scope, const Tensor& counter, const Values& carried,
                      const Values& captured) {
        const Values outputs = scope.run(body, loop_arguments(body, counter, carried), captured);
        const auto first_scanned = outputs.begin() + 1 + std::ssize(carried);
        PassResults results{{outputs.begin() + 1, first_scanned},
                            {first_scanned, outputs.end()},
                            conditional ? std::optional(tensor_in(outputs[0])) : std::nullopt};
        for (const Growing& value : growing) {
            const Value piece =
                std::exchange(results.carried[value.position], carried[value.position]);
            results.gathered.push_back({piece.tensor ? *piece.tensor : piece.sequence->at(0)});
        }
        return results;
    };

    std::optional<PassResults> results = passes.run(call.scope());
    if (!results) {
        call.pass_over("body");
        const Values arguments =
            loop_arguments(body, scalar_tensor(call.host(), DType::i64, 0), initial);
        Values outputs = initial;
        while (outputs.size() < initial.size() + scanned) {
            outputs.push_back({without_rows(call, 1 + outputs.size(), arguments)});
        }
        return outputs;
    }
    for (size_t next = scanned; const Growing& value : growing) {
        results->carried[value.position] = value.joined_to(
            initial[value.position], *results->gathered[next++].sequence, call.scope());
    }
    results->gathered.resize(scanned);
    return followed_by(results->carried, results->gathered);
}

Results import_if(const Call& call) {
    const bool taken = holds(call[0]);
    call.pass_over(taken ? "else_branch" : "then_branch");
    return call.run(taken ? "then_branch" : "else_branch", {});
}

int64_t entry_of(const Call& call, std::string_view name, size_t index) {
    const Integers list = call.integers(name);
    require(list.empty() || index < list.size(), "the attribute {} is too short", name);
    return list.empty() ? 0 : list[index];
}

int64_t scanned_among(const Call& call, const Tensors& inputs) {
    const int64_t scanned = call.integer("num_scan_inputs");
    require(scanned > 0 && scanned <= std::ssize(inputs), "it cannot scan {} of {} inputs", scanned,
            inputs.size());
    return scanned;
}

Tensors scan(const Call& call, Tensors inputs, std::string_view directions) {
    const int64_t scanned = scanned_among(call, inputs);
    Tensors sequences(inputs.end() - scanned, inputs.end());
    inputs.resize(inputs.size() - scanned);
    for (size_t i = 0; i < sequences.size(); ++i) {
        Tensor& sequence = sequences[i];
        sequence = move_axis(
            sequence, checked_axis(entry_of(call, "scan_input_axes", i), sequence.shape().rank()),
            0);
        sequence = entry_of(call, directions, i) != 0 ? reversed(sequence, 0) : sequence;
        require(sequence.shape()[0] == sequences[0].shape()[0], "its inputs differ in length");
    }

    const GraphProto& body = call.graph("body");
    require(body.outputs.size() >= inputs.size(), "its body has too few outputs");
    const size_t gathered = body.outputs.size() - inputs.size();
    const auto arguments_of = [](const Tensor& counter, Values carried,
                                 std::span<const Value> scanned_inputs) {
        for (const Value& sequence : scanned_inputs) {
            carried.push_back({row_at(tensor_in(sequence), counter)});
        }
        return carried;
    };
    const auto pass = [=, &body](const Scope& scope, const Tensor& counter, const Values& carried,
                                 const Values& fixed) {
        const auto captured = fixed.begin() + scanned;
        const Values outputs =
            scope.run(body, arguments_of(counter, carried, {fixed.begin(), captured}),
                      {captured, fixed.end()});
        const auto first_gathered = outputs.begin() + std::ssize(carried);
        return PassResults{{outputs.begin(), first_gathered}, {first_gathered, outputs.end()}};
    };
    std::optional<PassResults> results =
        Passes{.count = scalar_tensor(call.host(), DType::i64, sequences[0].shape()[0]),
               .carried = values_of(inputs),
               .fixed = followed_by(values_of(sequences), call.scope().captured_by(body)),
               .gathered = {gathered, Loop::Gathered::stacked},
               .body_nodes = size_of_body(body),
               .body = pass}
            .run(call.scope());
    if (!results) {
        call.pass_over("body");
        for (Tensor& sequence : sequences) {
            sequence = pad_axis(sequence, 0, 0, 1);
        }
        results = {values_of(inputs), {}};
        const Values arguments = arguments_of(scalar_tensor(call.host(), DType::i64, 0),
                                              results->carried, values_of(sequences));
        for (size_t i = inputs.size(); i < body.outputs.size(); ++i) {
            results->gathered.push_back({without_rows(call, i, arguments)});
        }
    }

    call.ignore("scan_output_axes");
    call.ignore("scan_output_directions");
    Tensors outputs;
    std::ranges::transform(results->carried, std::back_inserter(outputs), tensor_in);
    for (size_t i = 0; i < gathered; ++i) {
        const Tensor& rows = tensor_in(results->gathered[i]);
        outputs.push_back(
            move_axis(entry_of(call, "scan_output_directions", i) != 0 ? reversed(rows, 0) : rows,
                      0, checked_axis(entry_of(call, "scan_output_axes", i), rows.shape().rank())));
    }
    return outputs;
}

/// In opset 8 everything has a batch axis, and each sequence may have its own length.
Results import_batched_scan(const Call& call) {
    const Tensors inputs = call.all(1);
    require(!inputs.empty() && inputs[0].shape()[0] > 0, "it needs a batch of inputs");
    const int64_t batch = inputs[0].shape()[0];
    const int64_t longest = inputs.back().shape()[1];
    const int64_t states = std::ssize(inputs) - scanned_among(call, inputs);
    const Integers lengths = call.known_integers(0).value_or(Integers(batch, longest));
    require(std::ssize(lengths) == batch, "there must be a length for each of {} sequences", batch);

    std::vector<Tensors> outputs;
    for (int64_t b = 0; b < batch; ++b) {
        require(lengths[b] >= 0 && lengths[b] <= longest, "a sequence cannot have the length {}",
                lengths[b]);
        Tensors own;
        for (const Tensor& input : inputs) {
            own.push_back(std::ssize(own) < states ? element(input, 0, b)
                                                   : part(element(input, 0, b), 0, 0, lengths[b]));
        }
        const Tensors results = scan(call, own, "directions");
        outputs.resize(results.size());
        for (int64_t i = 0; i < std::ssize(results); ++i) {
            outputs[i].push_back(i < states ? results[i]
                                            : pad_axis(results[i], 0, 0, longest - lengths[b]));
        }
    }
    Tensors results;
    for (const Tensors& output : outputs) {
        results.push_back(stack(output, 0));
    }
    return results;
}

}  // namespace

Importers control_importers() {
    using C = const Call&;
    return {
        {"If", import_if},
        {"Loop", import_loop},
        {"Scan",
         [](C c) -> Results {
             return c.opset() < 9 ? import_batched_scan(c)
                                  : scan(c, c.all(), "scan_input_directions");
         }},
    };
}

}  // namespace tandem::onnx
