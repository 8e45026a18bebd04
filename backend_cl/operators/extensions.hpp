// What the portable kernels use beyond OpenCL C 1.2, where a device has it. NVIDIA's driver
// advertises none of these, and has them all.
#pragma once

#include "runtime/cl_context.hpp"

namespace tandem::opencl {

bool has_half_arithmetic(const CLDeviceOptions& device);
bool has_integer_dot_product(const CLDeviceOptions& device);

/// Has a program built in the device's newest OpenCL C, which declares its extensions' functions.
void use_newest_language(const CLDeviceOptions& device, CLProgram& program);

/// Defines what kernels/group_reduce.h needs, with sub-groups if they pass their probe.
void define_rows(CLContext& context, CLProgram& program, size_t items, size_t group);

}  // namespace tandem::opencl
