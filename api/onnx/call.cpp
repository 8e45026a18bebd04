#include "onnx/call.hpp"

namespace tandem::onnx {

const Tensor& Call::operator[](size_t index) const {
    require(index < inputs_.size() && inputs_[index], "input {} is missing", index);
    return *inputs_[index];
}

std::optional<Tensor> Call::optional(size_t index) const {
    return index < inputs_.size() ? inputs_[index] : std::nullopt;
}

std::vector<Tensor> Call::all() const {
    std::vector<Tensor> tensors{(*this)[0]};
    while (tensors.size() < inputs_.size()) {
        tensors.push_back((*this)[tensors.size()]);
    }
    return tensors;
}

std::optional<Tensor> Call::constant(size_t index) const {
    std::optional<Tensor> tensor = optional(index);
    if (tensor && is_traced(*tensor)) {
        fail(ErrorCode::unsupported,
             "input {} of {} must be a constant, but depends on the model's inputs", index,
             node_.op_type);
    }
    return tensor;
}

std::optional<std::vector<int64_t>> Call::constant_integers(size_t index) const {
    const std::optional<Tensor> tensor = constant(index);
    if (!tensor) {
        return std::nullopt;
    }
    require(is_integer(tensor->dtype()), "input {} must be integers, not {}", index,
            tensor->dtype());
    return cast(*tensor, DType::i64).to_vector<int64_t>();
}

std::optional<Scalar> Call::constant_scalar(size_t index) const {
    const std::optional<Tensor> tensor = constant(index);
    if (!tensor) {
        return std::nullopt;
    }
    require(tensor->shape().count() == 1, "input {} must be one value, not {}", index,
            tensor->shape());
    if (is_float(tensor->dtype())) {
        return cast(*tensor, DType::f64).to_vector<double>()[0];
    }
    return is_signed_integer(tensor->dtype())
               ? Scalar(cast(*tensor, DType::i64).to_vector<int64_t>()[0])
               : Scalar(cast(*tensor, DType::u64).to_vector<std::uint64_t>()[0]);
}

std::optional<std::vector<int64_t>> Call::moved_list(std::string_view name, size_t index,
                                                     int64_t since) const {
    if (opset_ >= since) {
        return constant_integers(index);
    }
    return attribute(name) != nullptr ? std::optional(integers(name)) : std::nullopt;
}

const Attribute* Call::attribute(std::string_view name) const {
    const auto found = node_.attributes.find(name);
    return found == node_.attributes.end() ? nullptr : &found->second;
}

int64_t Call::integer(std::string_view name) const {
    require(attribute(name) != nullptr, "the attribute {} is missing", name);
    const std::vector<int64_t> values = integers(name);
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
    require(found->reals.size() <= 1 && found->integers.empty() && !found->text && !found->tensor,
            "the attribute {} must be one float", name);
    return found->reals.empty() ? 0 : found->reals[0];
}

std::string Call::text(std::string_view name, const char* missing) const {
    const Attribute* found = attribute(name);
    require(found == nullptr || found->text, "the attribute {} must be a string", name);
    return found != nullptr ? *found->text : missing;
}

std::vector<int64_t> Call::integers(std::string_view name) const {
    const Attribute* found = attribute(name);
    if (found == nullptr) {
        return {};
    }
    require(found->reals.empty() && !found->text && !found->tensor,
            "the attribute {} must be integers", name);
    return found->integers;
}

std::vector<int64_t> required(std::optional<std::vector<int64_t>> list, std::string_view name) {
    require(list.has_value(), "its {} must be given", name);
    return std::move(*list);
}

}  // namespace tandem::onnx
