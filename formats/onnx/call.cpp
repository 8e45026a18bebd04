#include "onnx/call.hpp"

#include <algorithm>

#include "onnx/inert.hpp"
#include "text.hpp"

namespace tandem::onnx {
namespace {

template <class T>
std::optional<T> only_value(const std::optional<std::vector<T>>& values, size_t index) {
    require(!values || values->size() == 1, "input {} must be one value", index);
    return values ? std::optional(values->front()) : std::nullopt;
}

/// ONNX keeps names that start with two underscores for tools' own notes.
bool is_inert(const std::string& op_type, std::string_view name) {
    const auto matches = [&](const InertAttribute& inert) {
        return inert.name == name && std::ranges::count(split(inert.operators, ", "), op_type) > 0;
    };
    return name.starts_with("__") || std::ranges::any_of(inert_attributes, matches);
}

}  // namespace

Value Call::value(size_t index) const {
    read_inputs_.add(index);
    return index < inputs_.size() ? *inputs_[index] : Value();
}

Values Call::values(size_t first) const {
    Values all;
    for (size_t index = first; index < inputs_.size(); ++index) {
        all.push_back(value(index));
    }
    return all;
}

const Tensor& Call::operator[](size_t index) const {
    require(index < inputs_.size() && (inputs_[index]->tensor || inputs_[index]->sequence),
            "input {} is missing", index);
    read_inputs_.add(index);
    return tensor_in(*inputs_[index]);
}

std::optional<Tensor> Call::optional(size_t index) const {
    const bool given =
        index < inputs_.size() && (inputs_[index]->tensor || inputs_[index]->sequence);
    return given ? std::optional((*this)[index]) : std::nullopt;
}

const Tensors& Call::sequence(size_t index) const {
    require(value(index).sequence != nullptr, "input {} must be a sequence", index);
    return *inputs_[index]->sequence;
}

std::vector<Tensor> Call::all(size_t first) const {
    std::vector<Tensor> tensors;
    for (size_t index = first; index < std::max<size_t>(inputs_.size(), 1); ++index) {
        tensors.push_back((*this)[index]);
    }
    return tensors;
}

std::optional<Integers> Call::known_integers(size_t index) const {
    const std::optional<Tensor> tensor = optional(index);
    if (!tensor) {
        return std::nullopt;
    }
    require(!is_float(tensor->dtype()), "input {} must be integers, not {}", index,
            tensor->dtype());
    return integers_of(*tensor);
}

std::optional<std::vector<double>> Call::known_reals(size_t index) const {
    const std::optional<Tensor> tensor = optional(index);
    return tensor ? std::optional(as(value_of(*tensor), DType::f64).to_vector<double>())
                  : std::nullopt;
}

std::optional<int64_t> Call::known_integer(size_t index) const {
    return only_value(known_integers(index), index);
}

std::optional<double> Call::known_real(size_t index) const {
    return only_value(known_reals(index), index);
}

std::optional<Integers> Call::moved_list(std::string_view name, size_t index, int64_t since) const {
    if (opset() >= since) {
        return known_integers(index);
    }
    return attribute(name) != nullptr ? std::optional(integers(name)) : std::nullopt;
}

const Attribute* Call::attribute(std::string_view name) const {
    const auto found = attributes_.find(name);
    if (found == attributes_.end()) {
        return nullptr;
    }
    read_attributes_.add(std::distance(attributes_.begin(), found));
    return &found->second;
}

const Attributes& Call::attributes() const {
    for (size_t i = 0; i < attributes_.size(); ++i) {
        read_attributes_.add(i);
    }
    return attributes_;
}

int64_t Call::integer(std::string_view name) const {
    require(attribute(name) != nullptr, "the attribute {} is missing", name);
    const Integers values = integers(name);
    require(values.size() <= 1, "the attribute {} must be one integer", name);
    return values.empty() ? 0 : values[0];  // A writer may leave out a zero.
}

int64_t Call::integer(std::string_view name, int64_t missing) const {
    return attribute(name) != nullptr ? integer(name) : missing;
}

float Call::real(std::string_view name, float missing) const {
    const Attribute* found = attribute(name);
    if (found == nullptr) {
        return missing;
    }
    require(found->reals.size() <= 1 && found->integers.empty() && found->texts.empty() &&
                !found->tensor,
            "the attribute {} must be one float", name);
    return found->reals.empty() ? 0 : found->reals[0];
}

std::string Call::text(std::string_view name, const char* missing) const {
    const Attribute* found = attribute(name);
    require(found == nullptr || found->texts.size() == 1, "the attribute {} must be a string",
            name);
    return found != nullptr ? found->texts[0] : missing;
}

Integers Call::integers(std::string_view name) const {
    const Attribute* found = attribute(name);
    if (found == nullptr) {
        return {};
    }
    require(found->reals.empty() && found->texts.empty() && !found->tensor,
            "the attribute {} must be integers", name);
    return found->integers;
}

const GraphProto& Call::graph(std::string_view name) const {
    const Attribute* found = attribute(name);
    require(found != nullptr && found->graph, "the attribute {} must be a graph", name);
    return *found->graph;
}

void Call::check_all_read() const {
    const auto refuse = [&](const std::string& what) {
        fail(ErrorCode::unsupported, "{} in opset {} is not supported with {}",
             printable(node_.op_type), opset(), what);
    };
    for (size_t i = 0; const auto& [name, attribute] : attributes_) {
        if (!read_attributes_.has(i++) && !is_inert(node_.op_type, name)) {
            refuse(fmt::format("the attribute {}", printable(name)));
        }
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
        if ((inputs_[i]->tensor || inputs_[i]->sequence) && !read_inputs_.has(i)) {
            refuse(fmt::format("input {}, \"{}\"", i, printable(node_.inputs[i])));
        }
    }
}

}  // namespace tandem::onnx
