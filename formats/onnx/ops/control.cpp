// If, Loop and Scan. Branches are chosen, and loops unrolled, while the model is traced.
#include <algorithm>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

using Tensors = std::vector<Tensor>;

bool holds(const Tensor& condition) {
    require(condition.dtype() == DType::boolean && condition.shape().count() == 1,
            "a condition must be one bool, not {}", condition.type());
    return integers_of(condition)[0] != 0;
}

Tensors followed_by(Tensors first, const Tensors& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

const ValueInfo* declaration_of(const GraphProto& graph, const std::string& name) {
    const auto found = graph.declared.find(name);
    return found != graph.declared.end() ? &found->second : nullptr;
}

/// The type of an output of a body that never runs. An extent that neither the file nor a dry run
/// can tell is 0, as in ONNX Runtime.
TensorType type_of_output(const Call& call, size_t position, const Tensors& arguments) {
    const GraphProto& body = call.graph("body");
    const ValueInfo* declared = declaration_of(body, body.outputs[position]);
    TensorType type{declared != nullptr ? declared->dtype : DType::f32};
    bool whole = declared != nullptr && declared->shape;
    for (const Dimension& dimension : whole ? *declared->shape : std::vector<Dimension>{}) {
        type.shape.push_back(dimension.extent.value_or(0));
        whole = whole && dimension.extent;
    }
    const std::optional<Tensors> results = whole ? std::nullopt : call.dry_run("body", arguments);
    require(results || declared != nullptr,
            "it has no passes, and its body does not give the type of \"{}\"",
            printable(body.outputs[position]));
    return results ? (*results)[position].type() : type;
}

/// A loop's counter or condition, which its body may declare as a vector of one.
Tensor as_declared(const GraphProto& body, size_t position, const Tensor& x) {
    const ValueInfo* declared =
        position < body.inputs.size() ? declaration_of(body, body.inputs[position]) : nullptr;
    return declared != nullptr && declared->shape
               ? reshape(x, filled(declared->shape->empty() ? 0 : 1, 1))
               : x;
}

/// What a loop carries from one pass to the next, and what each pass adds to its other outputs.
struct Iterations {
    Iterations(Tensors initial, size_t outputs) : carried(std::move(initial)) {
        require(outputs >= carried.size(), "its body has too few outputs");
        gathered.resize(outputs - carried.size());
    }

    void add(std::span<const Tensor> results) {
        std::copy_n(results.begin(), carried.size(), carried.begin());
        for (size_t i = 0; i < gathered.size(); ++i) {
            gathered[i].push_back(results[carried.size() + i]);
        }
    }

    /// `none` gives the type that a pass would have added, if there was no pass.
    Tensor output(const Device& host, size_t i, int64_t axis,
                  const std::function<TensorType()>& none) const {
        if (!gathered[i].empty()) {
            return stack(gathered[i], checked_axis(axis, gathered[i][0].shape().rank() + 1));
        }
        const auto [dtype, shape] = none();
        const int position = checked_axis(axis, shape.rank() + 1);
        const Shape empty =
            joined({axes_between(shape, 0, position), {0}, axes_from(shape, position)});
        return Tensor::full(host, {dtype, empty}, 0);
    }

    Tensors carried;
    std::vector<Tensors> gathered;
};

/// A loop with a count and no condition runs to its count, whatever its body says.
Results import_loop(const Call& call) {
    const GraphProto& body = call.graph("body");
    const std::optional<int64_t> count = call.known_integer(0);
    const bool conditional = call.optional(1) || !count;
    const Tensor yes = scalar_tensor(call.host(), DType::boolean, true);
    Tensor condition = call.optional(1).value_or(yes);
    require(!body.outputs.empty(), "its body has no condition");
    Iterations passes(call.all(2), body.outputs.size() - 1);

    if (!conditional && count > limits::loop_passes) {
        fail(ErrorCode::unsupported, "the loop would have over {} passes", limits::loop_passes);
    }
    const auto arguments = [&](int64_t pass) {
        return followed_by({as_declared(body, 0, scalar_tensor(call.host(), DType::i64, pass)),
                            as_declared(body, 1, condition)},
                           passes.carried);
    };
    if (count.value_or(1) <= 0 || (conditional && !holds(condition))) {
        call.pass_over("body");
    }
    for (int64_t pass = 0; pass < count.value_or(INT64_MAX) && (!conditional || holds(condition));
         ++pass) {
        if (pass == limits::loop_passes) {
            fail(ErrorCode::unsupported, "the loop has not ended after {} passes",
                 limits::loop_passes);
        }
        // It is known to hold, so a body that hands it on need not be waited for.
        condition = conditional ? broadcast_to(yes, condition.shape()) : condition;
        const Tensors results = call.run("body", arguments(pass));
        condition = results[0];
        passes.add(std::span(results).subspan(1));
    }

    Tensors results = passes.carried;
    for (size_t i = 0; i < passes.gathered.size(); ++i) {
        results.push_back(passes.output(call.host(), i, 0, [&] {
            return type_of_output(call, 1 + results.size(), arguments(0));
        }));
    }
    return results;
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

    Iterations passes(std::move(inputs), call.graph("body").outputs.size());
    const auto arguments_of = [&](int64_t pass) {
        Tensors arguments = passes.carried;
        for (const Tensor& sequence : sequences) {
            arguments.push_back(
                element(sequence.shape()[0] > 0 ? sequence : pad_axis(sequence, 0, 0, 1), 0, pass));
        }
        return arguments;
    };
    if (sequences[0].shape()[0] > limits::loop_passes) {
        fail(ErrorCode::unsupported, "the scan would have over {} passes", limits::loop_passes);
    }
    for (int64_t pass = 0; pass < sequences[0].shape()[0]; ++pass) {
        passes.add(call.run("body", arguments_of(pass)));
    }
    if (sequences[0].shape()[0] == 0) {
        call.pass_over("body");
    }
    if (passes.gathered.empty()) {
        call.ignore("scan_output_axes");
        call.ignore("scan_output_directions");
    }

    Tensors results = passes.carried;
    for (size_t i = 0; i < passes.gathered.size(); ++i) {
        if (entry_of(call, "scan_output_directions", i) != 0) {
            std::ranges::reverse(passes.gathered[i]);
        }
        results.push_back(passes.output(call.host(), i, entry_of(call, "scan_output_axes", i), [&] {
            return type_of_output(call, results.size(), arguments_of(0));
        }));
    }
    return results;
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
