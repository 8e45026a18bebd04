// Short timings that choose among kernels, and between a device and the CPU.
#pragma once

#include "operators/variants.hpp"

namespace tandem::opencl {

/// How fast a device multiplies and adds in registers. A verdict passes if the sums are right.
struct Peak {
    static Peak of(CLContext& context);

    /// OpenCL's `fma` must round once, so hardware that has no such instruction emulates it.
    bool prefers_mad() const { return !fma.passed || mad.gflop_per_s > 1.5 * fma.gflop_per_s; }
    double gflop_per_s() const { return std::max(fma.gflop_per_s, mad.gflop_per_s); }

    DeviceVerdict fma;
    DeviceVerdict mad;
};

/// Gives the kernel that would be used, of some variants.
using Choose = std::function<KernelPtr(const Request&, const Variants&)>;

/// Whether the variants that name a race beat those after them, on a product or an attention of the
/// types of `like`. Its size suits the device's peak.
DeviceVerdict race_variants(CLContext& context, Backend& reference, const std::string& race,
                            const Request& like, double peak, const Choose& choose);

/// Whether a device does a convolution at least as fast as the CPU backend.
DeviceVerdict race_cpu(Backend& device, Backend& cpu, double peak);

}  // namespace tandem::opencl
