#pragma once

#include "backend.hpp"

namespace tandem {

/// Runs a Fused node's steps one at a time in `backend`'s memory, by the kernels that `prepare`
/// gives.
KernelPtr prepare_stepwise(Backend& backend, const Request& request,
                           const std::function<KernelPtr(const Request&)>& prepare);

}  // namespace tandem
