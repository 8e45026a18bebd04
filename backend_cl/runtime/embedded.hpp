#pragma once

#include <string_view>

namespace tandem::opencl {

/// The text of a file of kernels/, or nothing if there is no such file.
std::string_view embedded_file(std::string_view name);

/// It changes whenever any of them does.
std::string_view embedded_digest();

}  // namespace tandem::opencl
