#include "drivers.hpp"

namespace tandem::cpu {
namespace {

class FunctionKernel final : public Kernel {
public:
    FunctionKernel(const char* name, std::function<void(const Arguments&)> run)
        : name_(name), run_(std::move(run)) {}

    std::string name() const override { return name_; }
    void run(const Arguments& arguments) const override { run_(arguments); }

private:
    const char* name_;
    std::function<void(const Arguments&)> run_;
};

bool takes(GemmOperands operands, DType a, DType b) {
    switch (operands) {
    case GemmOperands::f32:
        return a == DType::f32;
    case GemmOperands::bf16:
        return a == DType::bf16;
    case GemmOperands::any_bytes:
        return is_8_bit_integer(a);
    case GemmOperands::bytes_by_i8:
        return b == DType::i8;
    case GemmOperands::i8_by_i8:
        return a == DType::i8 && b == DType::i8;
    }
    return false;
}

}  // namespace

const GemmMicroKernel& Context::micro_kernel(DType a, DType b) const {
    for (const GemmMicroKernel* micro = isa.gemm_kernels; micro->run != nullptr; ++micro) {
        if (micro->needs <= feature && takes(micro->operands, a, b)) {
            return *micro;
        }
    }
    return isa.gemm_kernels[0];
}

KernelPtr kernel_of(const char* name, std::function<void(const Arguments&)> run) {
    return std::make_unique<FunctionKernel>(name, std::move(run));
}

}  // namespace tandem::cpu
