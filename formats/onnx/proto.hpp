// The parts of an ONNX file that inference needs.
#pragma once

#include <map>

#include "limits.hpp"
#include "onnx/tensors.hpp"

namespace tandem::onnx {

struct GraphProto;
class Programs;

/// A single number or string is a list of one.
struct Attribute {
    std::vector<int64_t> integers;
    std::vector<float> reals;
    std::vector<std::string> texts;
    std::optional<Tensor> tensor;
    std::shared_ptr<GraphProto> graph;
    std::string reference;  ///< In a function, the caller's attribute that gives its value.
};

using Attributes = std::map<std::string, Attribute, std::less<>>;
using Names = std::vector<std::string>;

struct NodeProto {
    std::string name;
    std::string domain;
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
    std::map<std::string, ValueInfo> declared;  ///< Those of both that have a tensor's type.
    Names captured;  ///< The values that it takes from the graphs around it.
};

/// The inputs that have no initializer. Before IR version 4, a graph's weights were inputs too.
Names required_inputs(const GraphProto& graph);

/// Versions by domain. ONNX's own has no name.
using Opsets = std::map<std::string, int64_t>;

inline int64_t version_of(const std::string& domain, const Opsets& opsets) {
    const auto found = opsets.find(domain);
    return found != opsets.end() ? found->second : 1;
}

struct FunctionProto {
    GraphProto body;
    Attributes defaults;
    Opsets opsets;  ///< With the model's, for the domains that it does not name.
};

struct ModelProto {
    Opsets opsets;
    GraphProto graph;
    std::map<std::string, FunctionProto> functions;  ///< Those that are called, by their op_type.
    std::map<std::string, std::string> metadata;
    std::shared_ptr<Programs> programs;
};

/// Its body, and any graphs that its attributes default to.
std::vector<const GraphProto*> graphs_of(const FunctionProto& function);

/// Visits each node of a graph, and of the graphs within it.
void for_each_node(const GraphProto& graph, const std::function<void(const NodeProto&)>& visit);

ModelProto read_model(const Device& host, ModelFiles& files);

}  // namespace tandem::onnx
