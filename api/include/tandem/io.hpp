#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <tandem/tensor.hpp>

namespace tandem {

/// Reads a NumPy .npy file, or an ONNX TensorProto from a file whose name ends in .pb.
TANDEM_API Tensor load_tensor(const Device& device, const std::filesystem::path& path);

/// Reads every tensor of a safetensors file.
TANDEM_API std::map<std::string, Tensor> load_safetensors(const Device& device,
                                                          const std::filesystem::path& path);

/// Writes a .npy file, with bf16 as f32. An earlier file is replaced only by a whole new one.
TANDEM_API void save_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace tandem
