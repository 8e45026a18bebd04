#include "matrix_unit.hpp"

#include "fragments/sub_group_unit.hpp"
#include "nvidia/tensor_cores.hpp"
#include "operators/variants.hpp"

namespace tandem::opencl {

std::unique_ptr<MatrixUnit> MatrixUnit::of(const CLDeviceOptions& device) {
    const nvidia::Instruction allowed = nvidia::allowed_instruction();
    if (device.target.vendor == GPUTarget::Vendor::nvidia) {
        return std::make_unique<nvidia::TensorCores>(device.target, allowed);
    }
    if (const auto instruction = fragments::SubGroupInstruction::of(device)) {
        return std::make_unique<fragments::SubGroupUnit>(*instruction,
                                                         allowed == nvidia::Instruction::none);
    }
    return std::make_unique<MatrixUnit>();
}

Variants MatrixUnit::gemm_variants(CLContext&, const Request&, const GemmProblem&) { return {}; }
Variants MatrixUnit::attention_variants(CLContext&, const Request&) { return {}; }
Variants MatrixUnit::decoding_variants(CLContext&, const Request&) { return {}; }
Variants MatrixUnit::block_gemv_variants(CLContext&, const Request&) { return {}; }

void MatrixUnit::require_ordering(CLContext&) {
    fail(ErrorCode::unsupported, "OpenCL does not order the memory of different work-groups");
}

}  // namespace tandem::opencl
