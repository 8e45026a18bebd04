// Steps that share a launch. Each group becomes one Fused node, in the place of its last step.
#pragma once

#include "operators/variants.hpp"
#include "step_group.hpp"

namespace tandem::opencl {

/// Joins attention for one token to the rotary embedding and the cache's update before it.
void fuse_cached_attention(const CLContext& context, Graph& graph, size_t caches);

/// Joins the two layers of a squeeze-and-excitation block, and the mean before them, as far as one
/// work-group for each image is quicker than their launches.
void fuse_excitations(Graph& graph);
Variants excitation_variants(CLContext& context, const Request& request);

/// Joins copies, gathers and elementwise operators into loops over their results' elements, which
/// may be hooks of the steps beside them.
void fuse_loops(const CLContext& context, Graph& graph);

/// Puts each cast or dequantisation to a wider type just before the first step that reads it. It
/// then joins that one's loop, and the narrow values are those that go through memory.
void delay_widenings(Graph& graph);

}  // namespace tandem::opencl
