// What a model may ask for. docs/limits.md lists these. Those on counts are low enough to be
// reached within a second.
#pragma once

#include <cstdint>
#include <tandem/plan.hpp>

#include "fail.hpp"

namespace tandem::limits {

/// How deeply graphs may lie within nodes, and functions call each other.
inline constexpr int nesting = 64;

inline void check_nesting(int depth) {
    if (depth > nesting) {
        fail(ErrorCode::unsupported, "graphs and functions are nested over {} deep", nesting);
    }
}

/// In a file with its functions written out, and in a trace, which unrolls loops.
inline constexpr std::int64_t nodes = 200'000;

/// The same with the nodes that fold.
inline constexpr std::int64_t walked_nodes = 4 * nodes;

inline constexpr std::int64_t fourier_points = 1 << 26;

inline constexpr std::uint64_t folded_bytes = std::uint64_t{4} << 30;

/// A limit of 0 is none.
inline void check_memory(std::size_t needed, std::size_t limit) {
    if (limit > 0 && needed > limit) {
        fail(ErrorCode::out_of_memory, "the run needs {} bytes, and its limit is {}", needed,
             limit);
    }
}

inline std::size_t memory_limit_of(const RunOptions* options) {
    return options != nullptr ? options->memory_limit : 0;
}

inline void stop_if_cancelled(const RunOptions* options) {
    if (options != nullptr && options->cancelled && options->cancelled()) {
        fail(ErrorCode::cancelled, "the run was cancelled");
    }
}

}  // namespace tandem::limits
