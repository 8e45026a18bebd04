#include "nvidia/tensor_cores.hpp"

#include "fail.hpp"
#include "nvidia/tiles.hpp"
#include "os.hpp"
#include "text.hpp"

namespace tandem::opencl::nvidia {

Instruction allowed_instruction() {
    const std::string setting = lower_case(os::environment("TANDEM_TENSOR_CORES"));
    for (const Instruction instruction :
         {Instruction::none, Instruction::mma, Instruction::wgmma}) {
        if (setting == name_of(instruction)) {
            return instruction;
        }
    }
    require(setting.empty(), "TANDEM_TENSOR_CORES must be off, mma or wgmma, not \"{}\"",
            printable(setting));
    return Instruction::wgmma;
}

const char* name_of(Instruction instruction) {
    return instruction == Instruction::wgmma ? "wgmma"
           : instruction == Instruction::mma ? "mma"
                                             : "off";
}

TensorCores::TensorCores(const GPUTarget& target, Instruction allowed) {
    const int capability = target.compute_capability();
    const Instruction present = capability == 90   ? Instruction::wgmma
                                : capability >= 80 ? Instruction::mma
                                                   : Instruction::none;
    best_ = std::min(present, allowed);
    // On the consumer parts, tf32 is no faster than f32.
    has_fast_tf32_ = capability == 80 || capability == 90 || capability == 100;
    if (best_ != present) {
        restriction_ = fmt::format(" | tensor cores {}", name_of(best_));
    }
}

std::optional<MatrixUnit::Fragment> TensorCores::fragment_for(const Request& request) const {
    const Arithmetic arithmetic(request);
    if (best_ == Instruction::none || (arithmetic.tf32x3 && !has_fast_tf32_)) {
        return std::nullopt;
    }
    return Fragment{16, 8, 32 / arithmetic.element_bytes};
}

}  // namespace tandem::opencl::nvidia
