// Checking one run of one kernel.
#pragma once

#include "error_bounds.hpp"

namespace tandem {

/// A copy on the CPU of a tensor that is somewhere on a device.
Tensor read_tensor(Place place, const TensorType& type, const Device& cpu);

/// Where they are equal, or both NaN.
Tensor same_values(const Tensor& a, const Tensor& b);

struct KernelRun {
    const Request& request;
    std::vector<Tensor> inputs;  ///< On the CPU, as the kernel will see them.
    Place output;
    double term_error;
    std::function<double()> run;  ///< Runs the kernel, and gives its time in seconds.
    /// Its output is its first input, of which only what is to change may be poisoned.
    bool is_in_place = false;
};

struct Verdict {
    CheckStep step;
    Tensor actual{};
    Tensor expected{};  ///< In the output's type.
};

/// Fills the output with values that are wrong, runs the kernel, and compares.
Verdict judge(const KernelRun& attempt, const CheckOptions& options);

/// Fills in a step's error, bound, worst element and map. It has `passed` if no element is wrong,
/// even if it is `inconclusive`.
void compare(const Tensor& actual, const Estimate& expected, CheckStep& step);

}  // namespace tandem
