// The parts of an ONNX file that inference needs.
#pragma once

#include "onnx/tensors.hpp"

namespace tandem::onnx {

/// A single number is a list of one.
struct Attribute {
    std::vector<int64_t> integers;
    std::vector<float> reals;
    std::optional<std::string> text;
    std::optional<Tensor> tensor;
};

struct NodeProto {
    std::string name;
    std::string op_type;              ///< With its domain in front, unless that is ONNX's own.
    std::vector<std::string> inputs;  ///< An optional one that is left out has no name.
    std::vector<std::string> outputs;
    std::map<std::string, Attribute, std::less<>> attributes;
};

struct ModelProto {
    int64_t opset = 0;
    std::vector<NodeProto> nodes;
    std::vector<NamedTensor> initializers;
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
};

ModelProto read_model(const Device& host, const std::filesystem::path& path);

}  // namespace tandem::onnx
