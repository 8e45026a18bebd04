// An ONNX graph is interpreted with the operator functions, on traced inputs.
#pragma once

#include <unordered_map>

#include "graph/tracer.hpp"
#include "onnx/proto.hpp"

namespace tandem::onnx {

/// What DequantizeLinear made a value from. A product of two such values runs on the integers.
struct Quantized {
    Tensor integers;
    Tensor scale;  ///< One value, or one for each index of `axis`.
    std::optional<Tensor> zero;
    int axis;
};

/// An optional input that is left out has no tensor.
struct Value {
    std::optional<Tensor> tensor{};
    std::shared_ptr<const Quantized> quantized{};
};

/// One run of one graph, with its values by name.
class Scope {
public:
    Scope(const ModelProto& model, Tracer& tracer, const Device& host)
        : model_(model), tracer_(tracer), host_(host), opset_(model.opset) {}

    int64_t opset() const { return opset_; }
    const Device& host() const { return host_; }

    /// Runs a graph that may read this one's values.
    std::vector<Tensor> run_inside(const GraphProto& graph, std::vector<Tensor> inputs) const;

private:
    Scope inner() const;
    std::vector<Value> run(const GraphProto& graph, std::vector<Value> inputs);
    std::vector<Value> apply(const NodeProto& node, std::vector<Value> inputs) const;
    std::vector<Value> call(const FunctionProto& function, Attributes attributes,
                            std::vector<Value> inputs) const;
    Attributes with_references_filled(const Attributes& attributes) const;
    Value find(const std::string& name) const;

    const ModelProto& model_;
    Tracer& tracer_;
    const Device& host_;
    int64_t opset_;
    int depth_ = 0;
    const Scope* outer_ = nullptr;
    const Attributes* arguments_ = nullptr;  ///< Those of the function that the graph is in.
    std::unordered_map<std::string, Value> values_;
};

}  // namespace tandem::onnx
