#include "matrix_unit.hpp"

#include "nvidia/tensor_cores.hpp"
#include "operators/variants.hpp"

namespace tandem::opencl {

std::unique_ptr<MatrixUnit> MatrixUnit::of(const GPUTarget& target) {
    const nvidia::Instruction allowed = nvidia::allowed_instruction();
    if (target.vendor == GPUTarget::Vendor::nvidia) {
        return std::make_unique<nvidia::TensorCores>(target, allowed);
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

MatrixUnit::ProbeResult& MatrixUnit::result_of(const std::string& form) {
    const std::scoped_lock lock(mutex_);
    return probed_[form];
}

bool MatrixUnit::works(const std::string& form, const std::function<bool()>& probe) {
    ProbeResult& result = result_of(form);
    const std::scoped_lock lock(result.probing);
    if (!result.works) {
        result.is_under_way = true;
        try {
            result.works = probe();
        } catch (const Error& error) {
            if (error.code() == ErrorCode::out_of_memory) {
                throw;
            }
            result.works = false;
        }
        result.is_under_way = false;
    }
    return *result.works;
}

void MatrixUnit::require_working(const std::string& form, const std::function<bool()>& probe) {
    if (!works(form, probe)) {
        fail(ErrorCode::unsupported, "{} fails its probe on this device and driver", form);
    }
}

}  // namespace tandem::opencl
