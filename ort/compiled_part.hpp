#pragma once

#include <mutex>

#include "settings.hpp"

namespace tandem::ort {

/// What ONNX Runtime calls in the place of a part's nodes, from any number of threads.
class CompiledPart : public OrtNodeComputeInfo {
public:
    CompiledPart(Model model, ProviderSettings settings);

private:
    void run(Ort::KernelContext context);

    /// With `check` set, the first run decides which plan this is, and the others wait for it.
    const Plan& trusted_plan(const std::vector<AnyValue>& inputs, Ort::KernelContext context);

    /// What is wrong with the plan on these inputs, or nothing.
    std::string fault_in(const std::vector<AnyValue>& inputs) const;

    Model model_;
    ProviderSettings settings_;
    Plan plan_;
    std::mutex checking_;
    bool is_checked_ = false;
};

}  // namespace tandem::ort
