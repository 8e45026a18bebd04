// Elementwise steps as expressions of OpenCL C.
#pragma once

#include "backend.hpp"

namespace tandem::opencl {

/// Of an elementwise operator with its epilogue. It and the operands have their stored types.
std::string expression_of(const Request& request, const std::vector<std::string>& operands);

/// The source that gives those expressions their formulas for integers.
std::string integer_formulas(const Graph& steps);

}  // namespace tandem::opencl
