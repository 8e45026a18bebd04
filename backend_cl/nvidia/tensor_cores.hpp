// NVIDIA's tensor cores, which OpenCL C reaches through inline PTX.
#pragma once

#include "operators/variants.hpp"

namespace tandem::opencl::nvidia {

/// A device that has one has those before it too.
enum class Instruction { none, mma, wgmma };

const char* name_of(Instruction instruction);

/// The newest that TANDEM_TENSOR_CORES allows. Throws if it is set to no such name.
Instruction allowed_instruction();

class TensorCores final : public MatrixUnit {
public:
    TensorCores(const GPUTarget& target, Instruction allowed);

    std::optional<Fragment> fragment_for(const Request& request) const override;
    Variants gemm_variants(CLContext& context, const Request& request,
                           const GemmProblem& problem) override;
    Variants attention_variants(CLContext& context, const Request& request) override;
    Variants decoding_variants(CLContext& context, const Request& request) override;
    Variants block_gemv_variants(CLContext& context, const Request& request) override;
    bool suits(const Request& request, const GemmProblem& problem) const override;
    int64_t few_to_copy() const override { return best_ == Instruction::none ? 0 : 1 << 21; }
    bool needs_counters() const override { return best_ != Instruction::none; }
    void require_ordering(CLContext& context) override;
    bool can_link() const override { return best_ == Instruction::wgmma; }
    Links link(CLContext& context, std::span<const KernelCall> calls,
               std::span<const BufferPtr> variables) override;
    std::string restriction() const override { return restriction_; }

private:
    Instruction best_ = Instruction::none;
    bool has_fast_tf32_ = false;  ///< Whether 3xTF32 is faster than one product in f32.
    std::string restriction_;
};

}  // namespace tandem::opencl::nvidia
