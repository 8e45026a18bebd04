// Fused nodes on the CPU. Elementwise steps that quantise, dequantise or cast join each other, the
// product or stencil before them, and the stencil after them. Only narrow values then go through
// memory.
#pragma once

#include "drivers.hpp"

namespace tandem::cpu {

/// The graph's first inputs are `caches` KV caches.
void fuse_conversions(Graph& graph, size_t caches);

/// Null for a Fused node of any other form, such as another backend makes.
KernelPtr prepare_conversions(const Context& context, const Request& request);

/// The steps after a host, as a micro-kernel does them.
struct ResidualTail {
    size_t input;  ///< The residual's bytes, among the Fused node's inputs.
    QuantizedResidual residual;
    Quantization output;
};

/// None unless they are a quantised network's residual connection.
std::optional<ResidualTail> as_residual_tail(const Graph& steps, NodeId host,
                                             const Quantization& product);

}  // namespace tandem::cpu
