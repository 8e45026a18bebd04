// The kernels that use tensor cores. Each list is empty on a device that has none.
#pragma once

#include "operators/gemm_problem.hpp"

namespace tandem::opencl::nvidia {

/// From the fastest by estimate.
Variants gemm_variants(CLContext& context, const Request& request, const GemmProblem& problem);

/// Whether those are likely to beat the portable kernel.
bool suits_tensor_cores(const Request& request, const GemmProblem& problem);

Variants attention_variants(CLContext& context, const Request& request);

}  // namespace tandem::opencl::nvidia
