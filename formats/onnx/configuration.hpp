// The JSON files that come with a language model.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tandem::onnx {

/// From the first file that has any, in a model's folder, or above it if that is named "onnx".
std::vector<std::int64_t> configured_end_tokens(const std::filesystem::path& folder);

}  // namespace tandem::onnx
