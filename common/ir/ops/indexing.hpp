// Operators that move elements to positions that the data decide. Indices are i64.
#pragma once

#include <optional>

#include "ops/reduce.hpp"

namespace tandem {

/// The input seen as [outer, length, inner], and the output as [outer, count, inner].
struct GatherGeometry : ReduceGeometry {
    int64_t count;
};

/// Inputs: a tensor, and indices into one of its axes, which may count from the end.
struct Gather {
    int axis;
    /// Each output element has an index of its own. Otherwise each index takes a whole slice.
    bool elementwise = false;
    /// An index out of range is reported through `Arguments::fault`. It always reads index 0.
    bool checked = true;

    const char* name() const { return elementwise ? "take_along_axis" : "take"; }
    TensorType infer(TensorTypes inputs) const;
    GatherGeometry geometry(TensorTypes inputs) const;
    bool operator==(const Gather&) const = default;
};

/// Throws the error for an index that is outside an axis.
[[noreturn]] void fail_index(int64_t index, int64_t length);

/// Weighted sums of slices: all interpolation. Inputs: a tensor, indices [count, taps] into one of
/// its axes, and their f32 weights. A tap that is outside the axis or has no weight is left out.
struct Resample {
    int axis;

    static const char* name() { return "resample"; }
    TensorType infer(TensorTypes inputs) const;
    GatherGeometry geometry(TensorTypes inputs) const;
    bool operator==(const Resample&) const = default;
};

/// Inputs: a matrix, indices [count] of its rows, and [count] rows that replace those or are
/// combined with them, in order. An index outside the matrix changes nothing.
struct Scatter {
    std::optional<BinaryKind> combine{};

    static const char* name() { return "scatter"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Scatter&) const = default;
};

/// The first `keep` indices that sort the last axis. Ties keep their order, and NaN is greatest.
struct ArgSort {
    bool descending;
    int64_t keep;

    static const char* name() { return "argsort"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const ArgSort&) const = default;
};

/// What it takes to turn an element's bits into an unsigned number of the same order.
struct SortKey {
    explicit SortKey(DType dtype);

    std::uint64_t sign = 0;      ///< The sign bit, if there is one.
    std::uint64_t infinity = 0;  ///< For a float.
};

/// Greedy suppression. Inputs: lists of f32 boxes [lists, count, 4], from the best, each as its
/// two lower and then its two upper bounds; and which are candidates. It gives those that are kept.
struct NonMaxSuppression {
    float overlap;  ///< A box goes if its intersection over union with a kept one is above this.
    int64_t most;   ///< In each list.

    static const char* name() { return "non_max_suppression"; }
    static TensorType infer(TensorTypes inputs);
    bool operator==(const NonMaxSuppression&) const = default;
};

}  // namespace tandem
