// The host's side of kernels/hooks.h.
#pragma once

#include "hosted_kernel.hpp"
#include "runtime/cl_context.hpp"

namespace tandem::opencl {

/// Which of a request's hooks one of its kernels runs.
struct HookUse {
    bool loads = false;
    bool stores = false;
    bool stores_quads = true;  ///< Whenever its result's rows are whole ones.
};

/// Has a program run those hooks, if the request is for a host of fused steps.
void add_hooks(CLProgram& program, const Request& request, const HookUse& use);

/// Whether a step in a Fused node makes a host's first input.
bool has_load_hook(const Request& request);

/// Whether a host can run the other steps: they must read its result only where they store theirs,
/// and leave room for its own arguments.
bool can_hook(const CLContext& context, const Graph& steps, NodeId host);

}  // namespace tandem::opencl
