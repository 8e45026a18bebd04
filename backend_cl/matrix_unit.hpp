// A device's instructions for small matrix products, such as NVIDIA's tensor cores. OpenCL C has no
// standard way to reach them, so each form is probed with known numbers before it is used.
#pragma once

#include "backend.hpp"
#include "runtime/cl_device_options.hpp"

namespace tandem::opencl {

struct CLContext;
struct GemmProblem;
struct Variant;

/// As it is, it stands for a device that has none.
class MatrixUnit {
public:
    /// What one instruction multiplies: [m, k] by [k, n].
    struct Fragment {
        int m;
        int n;
        int k;
    };

    static std::unique_ptr<MatrixUnit> of(const CLDeviceOptions& device);

    virtual ~MatrixUnit() = default;

    /// None unless it multiplies the request's operand types faster than plain OpenCL C does.
    virtual std::optional<Fragment> fragment_for(const Request& /*request*/) const {
        return std::nullopt;
    }

    /// Its kernels for a request that has a fragment, from the fastest by estimate.
    virtual std::vector<Variant> gemm_variants(CLContext& context, const Request& request,
                                               const GemmProblem& problem);
    virtual std::vector<Variant> attention_variants(CLContext& context, const Request& request);

    /// Its forms of `decoding_kernel`.
    virtual std::vector<Variant> decoding_variants(CLContext& context, const Request& request);

    /// Its kernels for a Projection or a BlockMatMul of a few rows, with quantised weights.
    virtual std::vector<Variant> block_gemv_variants(CLContext& context, const Request& request);

    /// Whether a GEMM is large enough for those to beat the portable kernel.
    virtual bool suits(const Request& /*request*/, const GemmProblem& /*problem*/) const {
        return false;
    }

    /// Up to how many elements a step that copies them costs less than a hook in its kernels does.
    virtual int64_t few_to_copy() const { return 0; }

    /// Whether its kernels use `CLQueue::counters`.
    virtual bool needs_counters() const { return false; }

    /// Declines unless those let one work-group see what others have stored in the same launch.
    virtual void require_ordering(CLContext& context);

    /// As `Backend::can_link` and `Backend::link`.
    virtual bool can_link() const { return false; }
    virtual Links link(CLContext& /*context*/, std::span<const KernelCall> /*calls*/,
                       std::span<const BufferPtr> /*variables*/) {
        return {};
    }

    /// Empty unless a setting holds the unit back. Tuning results are kept apart by it.
    virtual std::string restriction() const { return ""; }
};

}  // namespace tandem::opencl
