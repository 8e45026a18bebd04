// Running a kernel on a few numbers whose results are known.
#pragma once

#include "backend.hpp"

namespace tandem::opencl {

/// Gives the element at a flat index of an input, or of the output. Its type holds it exactly.
using Elements = std::function<double(size_t tensor, int64_t index)>;

/// Whether a kernel's results are all within `tolerance` of the expected ones. The output is the
/// tensor after the last input.
bool gives(Backend& backend, const Kernel& kernel, const Request& request, const Elements& elements,
           double tolerance = 0);

/// A whole number from 0 to 6 that has no short period.
int scattered(int64_t index);

}  // namespace tandem::opencl
