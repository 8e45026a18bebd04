// The parts of an ONNX file that inference needs.
#pragma once

#include <map>

#include "limits.hpp"
#include "onnx/tensors.hpp"

namespace tandem::onnx {

struct GraphProto;

/// A single number or string is a list of one.
struct Attribute {
    std::vector<int64_t> integers;
    std::vector<float> reals;
    std::vector<std::string> texts;
    std::optional<Tensor> tensor;
    std::shared_ptr<GraphProto> graph;
    std::string
        reference;  ///< In a function, the caller's attribute that gives this one its value.
};

using Attributes = std::map<std::string, Attribute, std::less<>>;
using Names = std::vector<std::string>;

struct NodeProto {
    std::string name;
    std::string op_type;  ///< With its domain in front, unless that is ONNX's own.
    Names inputs;         ///< An optional one that is left out has no name.
    Names outputs;
    Attributes attributes;
    Names last_uses;  ///< The values of its graph that nothing needs after it.
};

struct GraphProto {
    std::vector<NodeProto> nodes;
    std::vector<NamedTensor> initializers;
    Names inputs;
    Names outputs;
};

struct FunctionProto {
    GraphProto body;
    Attributes defaults;
    int64_t opset = 0;
};

struct ModelProto {
    int64_t opset = 0;
    GraphProto graph;
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
    std::map<std::string, FunctionProto> functions;  ///< By the op_type that calls them.
};

ModelProto read_model(const Device& host, ModelFiles& files);

}  // namespace tandem::onnx
