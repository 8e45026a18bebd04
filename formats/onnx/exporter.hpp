#pragma once

#include <filesystem>

#include "model_source.hpp"

namespace tandem::onnx {

/// The bytes of an ONNX model with a traced graph's meaning, and the names of a model's inputs and
/// outputs.
std::string export_graph(const Graph& graph, const ModelSource& source);

/// Writes one step as model.onnx, with input_0.pb, ... for the inputs that are not constants, and
/// output_0.pb. Compiling that model gives the step again.
void export_step(const Request& request, const std::vector<Tensor>& inputs, const Tensor& output,
                 const std::filesystem::path& folder);

}  // namespace tandem::onnx
