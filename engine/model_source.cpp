#include "model_source.hpp"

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

}  // namespace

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

std::vector<size_t> Model::Source::pick_optional(std::vector<Tensor>& given) const {
    if (given.size() > inputs.size() + optional_inputs.size()) {
        check_count(given.size());
    }
    std::vector<size_t> positions;
    size_t kept = std::min(given.size(), inputs.size());
    for (size_t i = inputs.size(); i < given.size(); ++i) {
        if (!Internals::is_empty(given[i])) {
            positions.push_back(i - inputs.size());
            given[kept++] = given[i];
        }
    }
    given.resize(kept);
    return positions;
}

void Model::Source::check_inputs(TensorTypes types) const {
    check_count(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
        require(fits(inputs[i], types[i]), "the input \"{}\" must be {}, not {}",
                printable(inputs[i].name), to_string(inputs[i]), types[i]);
    }
}

std::optional<std::vector<TensorType>> Model::Source::fixed_types() const {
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
