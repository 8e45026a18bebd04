// Which steps can run a loop as a hook, and what that saves.
#pragma once

#include "runtime/cl_context.hpp"

namespace tandem::opencl {

/// Whether a step is a transposition that needs the tiles of a kernel of its own.
bool is_large_transposition(const Graph& graph, const Node& node);

bool takes_store_hook(const Graph& graph, const Node& host);

/// Whether a host gains by making its first input with these steps. They may have other results
/// only if it reads each element once.
bool gains_by_load_hook(const CLContext& context, const Graph& graph, const Node& host,
                        std::span<const NodeId> steps, bool has_other_results);

}  // namespace tandem::opencl
