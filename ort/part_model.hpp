// Some nodes of ONNX Runtime's graph, as a model of Tandem's.
#pragma once

#include <set>

#include "ort_api.hpp"

namespace tandem::ort {

struct GraphPart {
    Nodes nodes;
    OrtValues inputs;  ///< Whatever else the nodes read is a constant.
    OrtValues outputs;
    /// The inputs whose declared shapes ONNX Runtime enforces. Any other's is only its inference.
    std::set<std::string> shaped{};
};

enum class Weights {
    copied,
    borrowed,  ///< The model must not outlive the graph.
};

/// Throws `unsupported` for what Tandem lacks.
Model model_of(const Ort::ConstGraph& graph, const GraphPart& part, Weights weights);

}  // namespace tandem::ort
