#pragma once

#include <list>

#include "graph/executable.hpp"

namespace tandem {

struct Plan::State {
    State(Model source, Device target, CompileOptions chosen)
        : model(std::move(source)), device(std::move(target)), options(std::move(chosen)) {}

    /// Checks the types against the model's, and compiles for them unless they were used lately.
    std::shared_ptr<const Executable> executable_for(const std::vector<TensorType>& types);

    std::vector<Tensor> run(const std::vector<Tensor>& inputs, std::vector<StepProfile>* profile);

    const Model model;
    const Device device;
    const CompileOptions options;

private:
    std::mutex mutex_;
    /// The one used last comes first.
    std::list<std::pair<std::vector<TensorType>, std::shared_ptr<const Executable>>> recent_;
};

}  // namespace tandem
