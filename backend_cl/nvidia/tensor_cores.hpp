// NVIDIA's tensor cores, which OpenCL C reaches through inline PTX. No driver promises that, so
// each form is tried on known numbers before it is used.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "fork.hpp"
#include "runtime/gpu_target.hpp"

namespace tandem::opencl::nvidia {

/// A device that has one has those before it too.
enum class Instruction { none, mma, wgmma };

const char* name_of(Instruction instruction);

class TensorCores {
public:
    /// What the device has, as far as TANDEM_TENSOR_CORES allows.
    explicit TensorCores(const GPUTarget& target);

    Instruction best() const { return best_; }

    /// Whether three tf32 products are faster than one in f32.
    bool splits_f32() const { return splits_f32_; }

    /// Empty unless the environment holds the device back. Tuning results are kept apart by it.
    const std::string& restriction() const { return restriction_; }

    /// Whether `probe` says that a form works. It is asked once, and a failed build is a no.
    bool works(const std::string& form, const std::function<bool()>& probe);

    /// Declines unless it does.
    void require_working(const std::string& form, const std::function<bool()>& probe);

private:
    struct Verdict {
        Mutex probing;
        std::optional<bool> works;
    };

    Instruction best_ = Instruction::none;
    bool splits_f32_ = false;
    std::string restriction_;
    Mutex mutex_;
    std::map<std::string, Verdict> verdicts_;
};

}  // namespace tandem::opencl::nvidia
