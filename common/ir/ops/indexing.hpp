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

/// For each of `count` windows along an axis, the position of its first greatest or least element,
/// or of its first NaN. Tap t of window i is at `start + i * stride + t * dilation`, and is left
/// out if that is outside the axis. A window with no tap gives 0.
struct ArgBest {
    bool greatest;
    int axis;
    int64_t taps;
    int64_t count = 1;
    int64_t start = 0;
    int64_t stride = 1;
    int64_t dilation = 1;

    const char* name() const { return greatest ? "argmax" : "argmin"; }
    TensorType infer(TensorTypes inputs) const;
    GatherGeometry geometry(TensorTypes inputs) const;
    bool operator==(const ArgBest&) const = default;
};

/// What it takes to turn an element's bits into an unsigned number of the same order.
struct SortKey {
    explicit SortKey(DType dtype);

    std::uint64_t sign = 0;      ///< The sign bit, if there is one.
    std::uint64_t infinity = 0;  ///< For a float.
};

/// Greedy suppression. Inputs: f32 boxes [batch, count, 4], each as its two lower and then its two
/// upper bounds, and f32 scores [batch, classes, count]. It gives [batch, classes, most]: the boxes
/// that are kept, from the best, and then -1.
struct NonMaxSuppression {
    float overlap;  ///< A box goes if its intersection over union with a kept one is above this.
    float lowest;   ///< A candidate's score is at least this.
    int64_t most;

    static const char* name() { return "non_max_suppression"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const NonMaxSuppression&) const = default;
};

/// Pools boxes of channels-last images, f32 or f64, into [boxes, height, width, channels]. The
/// other inputs are each box's image, and its grid [boxes, 2, 4]. That has for y and for x the
/// start, a bin's length, the samples in a bin, and their spacing.
struct RoiAlign {
    int64_t height;
    int64_t width;
    bool greatest;  ///< A bin has its greatest weighted pixel, and not the average of its samples.

    static const char* name() { return "roi_align"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const RoiAlign&) const = default;
};

}  // namespace tandem
