#include "model_source.hpp"

#include "values.hpp"

namespace tandem {
namespace {

bool fits(const ValueInfo& declared, const TensorType& type) {
    const auto allows = [](const Dimension& dimension, int64_t extent) {
        return dimension.extent.value_or(extent) == extent;
    };
    return declared.dtype == type.dtype &&
           (!declared.shape || std::equal(declared.shape->begin(), declared.shape->end(),
                                          type.shape.begin(), type.shape.end(), allows));
}

void check_fit(const ValueInfo& declared, const TensorType& type) {
    if (!fits(declared, type)) {
        fail(ErrorCode::invalid_argument, "the input \"{}\" must be {}, not {}",
             printable(declared.name), to_string(declared), type);
    }
}

bool is_left_out(const Tensor& input) { return Internals::is_empty(input); }
bool is_left_out(const AnyValue& input) { return std::holds_alternative<std::monostate>(input); }

}  // namespace

Graph Model::Source::specialise(Tracer& tracer) const {
    std::vector<Tensor> values = tracer.inputs();
    std::optional<Tensor> seed;
    if (draws) {
        seed = std::move(values.back());
        values.pop_back();
    }
    return tracer.finish(record(tracer, std::move(values), seed));
}

void Model::Source::check_count(size_t given) const {
    if (given == inputs.size()) {
        return;
    }
    std::string names;
    for (const ValueInfo& input : inputs) {
        names += (names.empty() ? " (" : ", ") + printable(input.name);
    }
    fail(ErrorCode::invalid_argument, "the model takes {} input{}{}, not {}", inputs.size(),
         inputs.size() == 1 ? "" : "s", names.empty() ? "" : names + ")", given);
}

Model Model::Source::feeding(const std::vector<size_t>& /*positions*/) const {
    fail(ErrorCode::invalid_argument, "the model has no optional inputs");
}

GrowingTrace Model::Source::trace_growing(const GrowingInputs& /*given*/) const {
    fail(ErrorCode::unsupported, "it is not one ONNX file");
}

template <class Input>
std::vector<size_t> Model::Source::pick_optional(std::vector<Input>& given) const {
    if (given.size() > inputs.size() + optional_inputs.size()) {
        check_count(given.size());
    }
    std::vector<size_t> positions;
    size_t kept = std::min(given.size(), inputs.size());
    for (size_t i = inputs.size(); i < given.size(); ++i) {
        if (!is_left_out(given[i])) {
            positions.push_back(i - inputs.size());
            given[kept++] = given[i];
        }
    }
    given.resize(kept);
    return positions;
}

template std::vector<size_t> Model::Source::pick_optional(std::vector<Tensor>&) const;
template std::vector<size_t> Model::Source::pick_optional(std::vector<AnyValue>&) const;

void Model::Source::check_inputs(TensorTypes types) const {
    check_count(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
        check_fit(inputs[i], types[i]);
    }
}

void Model::Source::check_values(const std::vector<AnyValue>& values) const {
    check_count(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
        const ValueInfo& declared = inputs[i];
        const auto check_kind = [&](bool is_right, const char* kind) {
            if (!is_right) {
                fail(ErrorCode::invalid_argument, "the input \"{}\" must be {}, not {}",
                     printable(declared.name), to_string(declared), kind);
            }
        };
        const Overloaded check{
            [&](std::monostate) { check_kind(declared.is_optional, "left out"); },
            [&](const Tensor& tensor) {
                check_kind(!declared.is_sequence, "a tensor");
                check_fit(declared, tensor.type());
            },
            [&](const std::vector<Tensor>& sequence) {
                check_kind(declared.is_sequence, "a sequence");
                // Files often declare the shape of just one of the tensors.
                for (const Tensor& tensor : sequence) {
                    check_kind(tensor.dtype() == declared.dtype, to_string(tensor.type()).c_str());
                }
            }};
        std::visit(check, values[i]);
    }
}

bool Model::Source::has_headers() const {
    return std::ranges::any_of(inputs, has_header) || std::ranges::any_of(outputs, has_header);
}

void Model::Source::require_tensors() const {
    if (has_headers()) {
        fail(ErrorCode::unsupported,
             "the model takes or gives sequences or optionals, so only Plan::run_values and "
             "Python's Plan.run can run it");
    }
}

std::optional<std::vector<TensorType>> Model::Source::fixed_types() const {
    if (has_headers()) {
        return std::nullopt;
    }
    std::vector<TensorType> types;
    for (const ValueInfo& input : inputs) {
        if (!input.shape) {
            return std::nullopt;
        }
        Shape& shape = types.emplace_back(TensorType{input.dtype}).shape;
        for (const Dimension& dimension : *input.shape) {
            if (!dimension.extent) {
                return std::nullopt;
            }
            shape.push_back(*dimension.extent);
        }
    }
    return types;
}

}  // namespace tandem
