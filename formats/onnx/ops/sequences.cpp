// Sequences and optionals, which exist only while a model is walked.
#include <algorithm>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// It may count from the end, and may be the end itself if `spare` is 1.
int64_t position_in(const Tensors& sequence, int64_t position, int64_t spare = 0) {
    const int64_t length = std::ssize(sequence);
    require(position >= -length && position < length + spare,
            "position {} is out of range for a sequence of {}", position, length);
    return position < 0 ? position + length : position;
}

Value of_one_type(Tensors tensors) {
    for (const Tensor& tensor : tensors) {
        require(tensor.dtype() == tensors[0].dtype(), "a sequence cannot have both {} and {}",
                tensors[0].dtype(), tensor.dtype());
    }
    return sequence_of(std::move(tensors));
}

Results import_insert(const Call& call) {
    Tensors tensors = call.sequence(0);
    const int64_t position = call.known_integer(2).value_or(std::ssize(tensors));
    tensors.insert(tensors.begin() + position_in(tensors, position, 1), call[1]);
    return of_one_type(std::move(tensors));
}

Results import_erase(const Call& call) {
    Tensors tensors = call.sequence(0);
    tensors.erase(tensors.begin() + position_in(tensors, call.known_integer(1).value_or(-1)));
    return sequence_of(std::move(tensors));
}

Results import_split_to_sequence(const Call& call) {
    const int axis = call.axis(0);
    const int64_t extent = call[0].shape()[axis];
    const bool keeps_axis = call.flag("keepdims", true) || call.optional(1);
    const bool is_listed = call.optional(1) && call[1].shape().rank() > 0;
    const Integers sizes = call.known_integers(1).value_or(Integers{1});
    require(is_listed || sizes[0] > 0, "the parts cannot have the length {}", sizes);
    const int64_t count =
        is_listed ? std::ssize(sizes) : ceil_div(extent, std::min(sizes[0], extent + 1));
    Tensors parts;
    int64_t start = 0;
    for (int64_t i = 0; i < count; ++i) {
        call.scope().tracer().count_walked();
        const int64_t size = is_listed ? sizes[i] : std::min(sizes[0], extent - start);
        require(size >= 0 && size <= extent - start, "the parts do not add up to {}", extent);
        parts.push_back(keeps_axis ? part(call[0], axis, start, start + size)
                                   : element(call[0], axis, start));
        start += size;
    }
    require(start == extent, "the parts do not add up to {}", extent);
    return sequence_of(std::move(parts));
}

Results import_concat_from_sequence(const Call& call) {
    const Tensors& parts = call.sequence(0);
    require(!parts.empty(), "the sequence is empty");
    const int64_t axis = call.integer("axis");
    return call.flag("new_axis") ? stack(parts, checked_axis(axis, parts[0].shape().rank() + 1))
                                 : concat(parts, axis);
}

Results import_sequence_map(const Call& call) {
    const GraphProto& body = call.graph("body");
    const size_t length = call.sequence(0).size();
    const Values inputs = call.values(0);
    const Values captured = call.scope().captured_by(body);
    std::vector<Tensors> outputs(body.outputs.size());
    if (length == 0) {
        call.pass_over("body");
    }
    for (size_t i = 0; i < length; ++i) {
        Values own;
        for (const Value& input : inputs) {
            require(!input.sequence || input.sequence->size() == length,
                    "its sequences differ in length");
            own.push_back(input.sequence ? Value{(*input.sequence)[i]} : input);
        }
        for (size_t j = 0; const Value& result : call.scope().run(body, own, captured)) {
            outputs[j++].push_back(tensor_in(result));
        }
    }
    Values sequences;
    std::ranges::transform(outputs, std::back_inserter(sequences), sequence_of);
    return sequences;
}

bool has_element(const Value& value) { return value.tensor || value.sequence; }

}  // namespace

Importers sequence_importers() {
    using C = const Call&;
    return {
        {"ConcatFromSequence", import_concat_from_sequence},
        {"Optional",
         [](C c) -> Results {
             c.ignore("type");
             return c.value(0);
         }},
        {"OptionalGetElement",
         [](C c) -> Results {
             require(has_element(c.value(0)), "the optional has no value");
             return c.value(0);
         }},
        {"OptionalHasElement",
         [](C c) -> Results {
             return scalar_tensor(c.host(), DType::boolean, has_element(c.value(0)));
         }},
        {"SequenceAt",
         [](C c) -> Results {
             const int64_t position = required(c.known_integer(1), "position");
             return c.sequence(0)[position_in(c.sequence(0), position)];
         }},
        {"SequenceConstruct", [](C c) -> Results { return of_one_type(c.all()); }},
        {"SequenceEmpty",
         [](C c) -> Results {
             c.ignore("dtype");
             return sequence_of({});
         }},
        {"SequenceErase", import_erase},
        {"SequenceInsert", import_insert},
        {"SequenceLength",
         [](C c) -> Results {
             return scalar_tensor(c.host(), DType::i64, std::ssize(c.sequence(0)));
         }},
        {"SequenceMap", import_sequence_map},
        {"SplitToSequence", import_split_to_sequence},
    };
}

}  // namespace tandem::onnx
