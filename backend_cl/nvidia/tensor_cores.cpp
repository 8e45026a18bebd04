#include "nvidia/tensor_cores.hpp"

#include "environment.hpp"
#include "fail.hpp"
#include "text.hpp"

namespace tandem::opencl::nvidia {
namespace {

Instruction allowed_by(const std::string& setting) {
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

}  // namespace

const char* name_of(Instruction instruction) {
    return instruction == Instruction::wgmma ? "wgmma"
           : instruction == Instruction::mma ? "mma"
                                             : "off";
}

TensorCores::TensorCores(const GPUTarget& target) {
    const Instruction allowed = allowed_by(lower_case(environment("TANDEM_TENSOR_CORES")));
    const int capability = target.model.starts_with("sm_")
                               ? parse_integer<int>(target.model.substr(3)).value_or(0)
                               : 0;
    const Instruction present = capability == 90   ? Instruction::wgmma
                                : capability >= 80 ? Instruction::mma
                                                   : Instruction::none;
    best_ = std::min(present, allowed);
    // On the consumer parts, tf32 is no faster than f32.
    splits_f32_ = capability == 80 || capability == 90 || capability == 100;
    if (best_ != present) {
        restriction_ = fmt::format(" | tensor cores {}", name_of(best_));
    }
}

bool TensorCores::works(const std::string& form, const std::function<bool()>& probe) {
    Verdict& verdict = [&]() -> Verdict& {
        const std::scoped_lock lock(mutex_);
        return verdicts_[form];
    }();
    const std::scoped_lock lock(verdict.probing);
    if (!verdict.works) {
        try {
            verdict.works = probe();
        } catch (const Error& error) {
            if (error.code() == ErrorCode::out_of_memory) {
                throw;
            }
            verdict.works = false;
        }
    }
    return *verdict.works;
}

void TensorCores::require_working(const std::string& form, const std::function<bool()>& probe) {
    if (!works(form, probe)) {
        fail(ErrorCode::unsupported, "{} fails its probe on this device and driver", form);
    }
}

}  // namespace tandem::opencl::nvidia
