// Inputs that are typed on the command line, as in -i scales=0.6,1,0.8.
#pragma once

#include "options.hpp"

namespace tandem::cli {

/// Whether a value of -i is numbers, and not the name of a file.
bool is_typed(const std::string& text);

/// The numbers fill the input's shape in row-major order. Its last open axis takes as many as are
/// left, and any other is 1.
Tensor typed_input(const std::string& text, const ValueInfo& input);

}  // namespace tandem::cli
