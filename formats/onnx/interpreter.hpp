// An ONNX graph is interpreted with the operator functions, on traced inputs.
#pragma once

#include <unordered_map>

#include "onnx/proto.hpp"
#include "tracer.hpp"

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
    /// What DequantizeLinear made a matrix from, if that is in blocks along `blocks_axis`. A
    /// product that sums along that axis runs on the codes.
    std::shared_ptr<const BlockWeights> blocks{};
    int blocks_axis = 0;
    int bits = 0;  ///< Set for weights of 2 or 4 bits, whose tensor has a byte for each.
};

/// One run of one graph, with its values by name.
class Scope {
public:
    Scope(const ModelProto& model, Tracer& tracer, const Device& host)
        : model_(model), tracer_(tracer), host_(host), opsets_(&model.opsets) {}

    int64_t opset(const std::string& domain) const { return version_of(domain, *opsets_); }
    const Device& host() const { return host_; }

    /// Runs a graph that may read this one's values.
    std::vector<Tensor> run_inside(const GraphProto& graph, std::vector<Tensor> inputs) const;

    /// The same, with values for these of its inputs.
    std::vector<Tensor> run_inside(const GraphProto& graph, const Names& names,
                                   std::vector<Tensor> inputs) const;

    /// Runs a graph on zeros, for the types of its results. If it cannot run while a tensor is
    /// empty, that gets one row. None if it cannot run even then.
    std::optional<std::vector<Tensor>> dry_run(const GraphProto& graph,
                                               const std::vector<Tensor>& inputs) const;

    void pass_over(const NodeProto& node, std::string_view name, const GraphProto& graph) const;

    /// One node. Its graphs, if it has any, may read only this scope's values.
    std::vector<Value> apply(const NodeProto& node, std::vector<Value> inputs) const;

private:
    Scope inner() const;
    Tensor stand_in(const Tensor& tensor) const;
    std::vector<Value> run(const GraphProto& graph, const Names& names, std::vector<Value> inputs);
    std::vector<Value> call(const FunctionProto& function, Attributes attributes,
                            std::vector<Value> inputs) const;
    Attributes with_references_filled(const Attributes& attributes) const;
    Value find(const std::string& name) const;

    const ModelProto& model_;
    Tracer& tracer_;
    const Device& host_;
    const Opsets* opsets_;
    int depth_ = 0;
    const Scope* outer_ = nullptr;
    const Attributes* arguments_ = nullptr;  ///< Those of the function that the graph is in.
    bool is_dry_run_ = false;
    /// In a dry run, the least extent of the tensors that are read from outside.
    std::optional<int64_t> least_extent_;
    std::unordered_map<std::string, Value> values_;
};

}  // namespace tandem::onnx
