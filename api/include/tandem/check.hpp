#pragma once

#include <optional>
#include <tandem/plan.hpp>

namespace tandem {

/// One comparison. It passes if `error` is at most `bound`.
struct CheckStep {
    std::string name{};
    bool passed = false;
    double error = 0;
    double bound = 0;
};

struct CheckReport {
    bool passed = false;
    std::optional<std::string> first_failure{};  ///< The name of the first step that failed.
    std::vector<CheckStep> steps{};
};

/// Runs a plan, and compares each output with that of the unoptimised model on the CPU.
TANDEM_API CheckReport check(const Plan& plan, const std::vector<Tensor>& inputs);

}  // namespace tandem
