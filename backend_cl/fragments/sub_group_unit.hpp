// Intel's DPAS and AMD's WMMA, which kernels/fragments.h puts behind one form. They have only been
// compiled and emulated, so each is a default only where it wins its race and gives known answers.
#pragma once

#include "operators/variants.hpp"

namespace tandem::opencl::fragments {

struct SubGroupInstruction {
    static std::optional<SubGroupInstruction> of(const CLDeviceOptions& device);

    const char* name() const { return lanes == 32 ? "wmma" : "dpas"; }
    int halves() const { return lanes == 32 ? 2 : 1; }

    int lanes;
};

class SubGroupUnit final : public MatrixUnit {
public:
    SubGroupUnit(SubGroupInstruction instruction, bool is_off)
        : instruction_(instruction), is_off_(is_off) {}

    std::optional<Fragment> fragment_for(const Request& request) const override;
    Variants gemm_variants(CLContext& context, const Request& request,
                           const GemmProblem& problem) override;
    Variants attention_variants(CLContext& context, const Request& request) override;
    bool suits(const Request& request, const GemmProblem& problem) const override;
    std::string restriction() const override { return is_off_ ? " | tensor cores off" : ""; }

private:
    SubGroupInstruction instruction_;
    bool is_off_;
};

}  // namespace tandem::opencl::fragments
