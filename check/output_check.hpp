#pragma once

#include "plan_state.hpp"

namespace tandem {

/// The plan and its reference must draw the same random numbers.
inline const RunOptions fixed_seed{.seed = 0};

/// Compares a plan's outputs with those of the model on the CPU, with no passes. If they are
/// further apart than is usual, more runs tell whether rounding alone explains that.
/// `coverage` is given the branches that the model takes for these inputs. If `cut` is set, it
/// takes from the model's outputs what the plan's have.
std::vector<CheckStep> check_outputs(const Internals::PlanState& plan,
                                     const std::vector<Tensor>& inputs,
                                     const std::vector<Tensor>& outputs,
                                     const CheckOptions& options, Coverage* coverage = nullptr,
                                     const std::function<void(std::vector<Tensor>&)>& cut = {});

}  // namespace tandem
