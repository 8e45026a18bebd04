#pragma once

#include <functional>

#include "backend.hpp"

namespace tandem {

/// One pass of a reduction: [outer, length, inner] becomes [outer, parts, inner].
struct ReduceStage : ReduceGeometry {
    ReduceKind kind;  ///< Never `mean`, which is a sum with a divisor.
    DType dtype;      ///< Of its input. Between stages, 16-bit floats are kept as f32.
    DType result;
    int64_t chunk;  ///< The terms in each part but the last.
    int64_t parts;
    int64_t divisor;
};

/// A reduction as a tree of passes. That keeps long sums accurate and spreads them over the
/// device, in an order that the shapes alone decide. `chunk_for` must give at least 2.
KernelPtr prepare_reduce_stages(Backend& backend, const Request& request,
                                int64_t (*chunk_for)(const ReduceGeometry&),
                                const std::function<KernelPtr(const ReduceStage&)>& make_kernel);

}  // namespace tandem
