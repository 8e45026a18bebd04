// A capacity is a shape, and a length is data.
//
// A decoder is traced twice, with pasts of two lengths. The length may change only its caches and
// its masks. Those become tensors of a fixed capacity, and the one graph that results is right for
// every length between.
#pragma once

#include <array>

#include "devices.hpp"
#include "graph.hpp"

namespace tandem {

/// One cache among a model's inputs and outputs.
struct CachePorts {
    size_t past;
    size_t present;

    bool operator==(const CachePorts&) const = default;
};

struct CacheBinding {
    std::array<Graph, 2> graphs;
    std::array<int64_t, 2> pasts;
    std::vector<CachePorts> caches;  ///< Each layer's keys, and then its values.
    int64_t tokens;
    int64_t capacity;
    std::optional<DType> narrow;  ///< The 16-bit float that f32 caches are kept in.
    /// An output [1, tokens, n] of which only one row is wanted.
    std::optional<size_t> pruned_output;
};

/// The inputs of the result are these:
/// - For each layer, its cache [batch, the keys' heads and then the values', capacity, head_dim].
/// - The past's length, and the row of the pruned output, each as i64[1].
/// - The graphs' own. Any that grows along its last axis is padded to the capacity.
///
/// Its outputs are the graphs' own without the presents. It throws `unsupported`, and names the
/// node, if the length does anything else.
Graph bind_caches(CacheBinding binding, const Device& host);

}  // namespace tandem
