#pragma once

#include "onnx/proto.hpp"

namespace tandem::onnx {

/// One node as it is being imported: its attributes, and its inputs as constant or traced tensors.
class Call {
public:
    Call(const NodeProto& node, std::vector<std::optional<Tensor>> inputs, int64_t opset,
         const Device& host)
        : node_(node), inputs_(std::move(inputs)), opset_(opset), host_(host) {}

    int64_t opset() const { return opset_; }
    const Device& host() const { return host_; }
    size_t output_count() const { return node_.outputs.size(); }

    /// A required input.
    const Tensor& operator[](size_t index) const;
    std::optional<Tensor> optional(size_t index) const;

    /// Every input. There must be at least one.
    std::vector<Tensor> all() const;

    /// The values of an input that must be known when the model is compiled, if it is given.
    std::optional<std::vector<int64_t>> constant_integers(size_t index) const;
    std::optional<Scalar> constant_scalar(size_t index) const;

    /// A list that became input `index` in opset `since`, and was an attribute before.
    std::optional<std::vector<int64_t>> moved_list(std::string_view name, size_t index,
                                                   int64_t since) const;

    const Attribute* attribute(std::string_view name) const;
    int64_t integer(std::string_view name) const;
    int64_t integer(std::string_view name, int64_t missing) const;
    float real(std::string_view name, float missing) const;
    std::string text(std::string_view name, const char* missing) const;
    std::vector<int64_t> integers(std::string_view name) const;

    /// The value that a text attribute names. The first choice is the default.
    template <class Value>
    Value choice(std::string_view name,
                 std::initializer_list<std::pair<const char*, Value>> choices) const {
        const std::string given = text(name, choices.begin()->first);
        for (const auto& [word, value] : choices) {
            if (given == word) {
                return value;
            }
        }
        fail(ErrorCode::invalid_argument, "the attribute {} cannot be \"{}\"", name,
             printable(given));
    }

private:
    std::optional<Tensor> constant(size_t index) const;

    const NodeProto& node_;
    std::vector<std::optional<Tensor>> inputs_;
    int64_t opset_;
    const Device& host_;
};

/// A node's results. Most have one.
struct Results {
    Results(Tensor one) : tensors{std::move(one)} {}
    Results(std::vector<Tensor> several) : tensors(std::move(several)) {}

    std::vector<Tensor> tensors;
};

using Importer = Results (*)(const Call&);
using Importers = std::map<std::string_view, Importer>;

Importers elementwise_importers();
Importers layer_importers();
Importers shape_importers();

/// A list that the operator cannot do without.
std::vector<int64_t> required(std::optional<std::vector<int64_t>> list, std::string_view name);

}  // namespace tandem::onnx
