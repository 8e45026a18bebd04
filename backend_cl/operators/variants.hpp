// For each operator, the ways to run it on this device.
#pragma once

#include <functional>

#include "broadcast.hpp"
#include "copy_regions.hpp"
#include "runtime/cl_context.hpp"

namespace tandem::opencl {

/// One algorithm with its parameters. `build` may decline. It is valid while the request is.
struct Variant {
    std::string name;
    std::function<KernelPtr()> build;
};

/// The best first, as far as can be told without timing them.
using Variants = std::vector<Variant>;

/// Builds the first variant that does not decline.
KernelPtr build_first(const Variants& variants);

/// A variant for each work-group size from `largest` down. `build` takes the size.
Variants by_group_size(size_t largest, const std::function<KernelPtr(size_t)>& build);

Variants elementwise_variants(CLContext& context, const Request& request);
Variants copy_variants(CLContext& context, const Request& request, const CopyRegions& regions);
Variants reduce_variants(CLContext& context, const Request& request);
Variants softmax_variants(CLContext& context, const Request& request);
Variants norm_variants(CLContext& context, const Request& request);
Variants attention_variants(CLContext& context, const Request& request);
Variants suppress_variants(CLContext& context, const Request& request);

Variants conv_variants(CLContext& context, const Request& request);
Variants pool_variants(CLContext& context, const Request& request);
Variants image_variants(CLContext& context, const Request& request);
Variants custom_variants(CLContext& context, const Request& request);

// These have one way each.
KernelPtr gather_kernel(CLContext& context, const Request& request);
KernelPtr resample_kernel(CLContext& context, const Request& request);
KernelPtr scatter_kernel(CLContext& context, const Request& request);
KernelPtr sort_kernel(CLContext& context, const Request& request);
KernelPtr scan_kernel(CLContext& context, const Request& request);
KernelPtr plain_matmul_kernel(CLContext& context, const Request& request);

bool has_winograd(const Request& request, const SlidingWindow& conv);
/// Over the portable GEMM.
bool winograd_wins(const Request& request, const SlidingWindow& conv);
KernelPtr winograd_kernel(CLContext& context, const Request& request, const SlidingWindow& conv);

/// Every way to run a request.
Variants variants_for(CLContext& context, const Request& request);

}  // namespace tandem::opencl
