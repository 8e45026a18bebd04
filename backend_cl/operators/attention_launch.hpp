#pragma once

#include "operators/cl_simple_kernel.hpp"

namespace tandem::opencl {

/// A kernel with the parameters of kernels/attention.h, whose work-groups of `items` take `queries`
/// each.
KernelPtr attention_kernel(CLContext& context, const Request& request, CLProgram program,
                           int queries, int items, double term_error = 0);

}  // namespace tandem::opencl
