#pragma once

#include "model_source.hpp"
#include "onnx/model_files.hpp"

namespace tandem::onnx {

/// Reads a model and checks that its operators are supported and its graph is whole.
std::shared_ptr<const ModelSource> import_model(ModelFiles files);

}  // namespace tandem::onnx
