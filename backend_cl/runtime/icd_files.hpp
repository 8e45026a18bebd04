#pragma once

#include <string>
#include <vector>

namespace tandem::opencl {

/// An OpenCL loader says nothing of a driver that it cannot load. So if it has found fewer
/// platforms than it has drivers listed, this loads them again, and gives the reason for each that
/// fails.
std::vector<std::string> drivers_that_fail(size_t platforms);

}  // namespace tandem::opencl
