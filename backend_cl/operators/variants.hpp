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
    /// If it is not known to be quicker than those after it: the race that it must win on a device,
    /// to be the default there.
    std::string race{};
    /// No driver promises to take it, so any error in building or trying it only rules it out.
    bool is_unpromised = false;
};

/// The best first, as far as can be told without timing them.
using Variants = std::vector<Variant>;

/// Builds the first variant that does not decline.
KernelPtr build_first(const Variants& variants);

/// A variant for each work-group size from `largest` down. `build` takes the size.
Variants by_group_size(size_t largest, const std::function<KernelPtr(size_t)>& build);

/// The last variant of fused steps, which is made of kernels that are chosen one by one.
inline constexpr const char* stepwise_variant = "one step at a time";

Variants elementwise_variants(CLContext& context, const Request& request);
Variants copy_variants(CLContext& context, const Request& request, const CopyRegions& regions);

/// Whether a copy transposes matrices that are wide enough to keep a tile's work-items busy.
bool suits_tiles(const CopyRegion& region);

// `variants_for` finds an operator among these.
Variants op_variants(CLContext&, const Request&, const Reduce&);
Variants op_variants(CLContext&, const Request&, const Softmax&);
Variants op_variants(CLContext&, const Request&, const Norm&);
Variants op_variants(CLContext&, const Request&, const GroupNorm&);
Variants op_variants(CLContext&, const Request&, const Attention&);
Variants op_variants(CLContext&, const Request&, const BlockMatMul&);
Variants op_variants(CLContext&, const Request&, const Projection&);
Variants op_variants(CLContext&, const Request&, const NonMaxSuppression&);
Variants op_variants(CLContext&, const Request&, const ArgBest&);
Variants op_variants(CLContext&, const Request&, const Recurrent&);
Variants op_variants(CLContext&, const Request&, const Conv&);
Variants op_variants(CLContext&, const Request&, const ConvPair&);
Variants op_variants(CLContext&, const Request&, const Pool&);
Variants op_variants(CLContext&, const Request&, const ImageOp&);
Variants op_variants(CLContext&, const Request&, const Custom&);
Variants op_variants(CLContext&, const Request&, const Fused&);

// These have one way each.
KernelPtr op_kernel(CLContext&, const Request&, const Gather&);
KernelPtr op_kernel(CLContext&, const Request&, const Resample&);
KernelPtr op_kernel(CLContext&, const Request&, const Scatter&);
KernelPtr op_kernel(CLContext&, const Request&, const ArgSort&);
KernelPtr op_kernel(CLContext&, const Request&, const Scan&);
KernelPtr op_kernel(CLContext&, const Request&, const UpdateRows&);
KernelPtr op_kernel(CLContext&, const Request&, const Rotary&);
KernelPtr op_kernel(CLContext&, const Request&, const RoiAlign&);
KernelPtr op_kernel(CLContext&, const Request&, const Fft&);
KernelPtr op_kernel(CLContext&, const Request&, const Random&);
KernelPtr plain_matmul_kernel(CLContext& context, const Request& request);

bool has_winograd(const Request& request, const SlidingWindow& conv);
/// Over the portable GEMM.
bool winograd_wins(const Request& request, const SlidingWindow& conv);
KernelPtr winograd_kernel(CLContext& context, const Request& request, const SlidingWindow& conv);

/// Over its two convolutions, for images with `k` channels.
bool conv_pair_wins(const CLContext& context, int64_t k, const SlidingWindow& depthwise);

/// Every way to run a request.
Variants variants_for(CLContext& context, const Request& request);

}  // namespace tandem::opencl
