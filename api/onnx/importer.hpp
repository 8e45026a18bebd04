#pragma once

#include "model_source.hpp"

namespace tandem::onnx {

/// Reads a model and checks that its operators are supported and its graph is whole.
std::shared_ptr<const ModelSource> import_model(const std::filesystem::path& path);

}  // namespace tandem::onnx
