// The host's side of kernels/hooks.h.
#pragma once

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

/// The request for a host's kernel, which is valid while this and the Fused node's request are.
class HostRequest {
public:
    HostRequest(const Request& whole, NodeId host);

    const Request& request() const { return request_; }

    /// For each of its inputs, which of the Fused node's that is. It is none if a step makes it.
    std::vector<std::optional<size_t>> sources;

private:
    std::vector<TensorType> inputs_;
    std::vector<ConstantPtr> constants_;
    Request request_;
};

}  // namespace tandem::opencl
