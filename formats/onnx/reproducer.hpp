#pragma once

#include <filesystem>

#include "model_source.hpp"

namespace tandem::onnx {

/// Writes one step as model.onnx, with input_0.pb, ... for the inputs that are not constants, and
/// output_0.pb. Compiling that model gives the step again.
void export_step(const Request& request, const std::vector<Tensor>& inputs, const Tensor& output,
                 const std::filesystem::path& folder);

}  // namespace tandem::onnx
