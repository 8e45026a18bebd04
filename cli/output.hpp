// How results are printed.
#pragma once

#include <fmt/format.h>

#include <string>
#include <tandem/tandem.hpp>
#include <vector>

#include "printable.hpp"

namespace tandem::cli {

/// "97.5 MB"
std::string megabytes(std::size_t bytes);

/// "opencl:0 (NVIDIA H100)"
std::string describe(const Device& device);

/// Writes a file, and throws if that fails.
void write_text(const std::filesystem::path& path, const std::string& text);

/// Rows of cells, indented, in columns as wide as they need to be.
void print_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace tandem::cli
