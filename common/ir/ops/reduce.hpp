#pragma once

#include "ops/domain.hpp"

namespace tandem {

/// A tensor seen as [outer, length, inner], with the middle axis to be reduced.
struct ReduceGeometry {
    int64_t outer;
    int64_t length;
    int64_t inner;
};

/// Reduces the neighbouring axes [first, last), each to an extent of 1.
struct Reduce {
    ReduceKind kind;
    int first;
    int last;

    const char* name() const { return facts_of(kind).name; }
    TensorType infer(TensorTypes inputs) const;
    ReduceGeometry geometry(const Shape& input) const;
    bool operator==(const Reduce&) const = default;
};

/// Running sums or products along an axis, each including its own term.
struct Scan {
    bool product;
    int axis;

    const char* name() const { return product ? "cumprod" : "cumsum"; }
    static TensorType infer(TensorTypes inputs);
    ReduceGeometry geometry(const Shape& input) const;
    bool operator==(const Scan&) const = default;
};

/// x / sqrt(mean(x^2) + epsilon) along the last axis, after subtracting the mean if it is centred.
/// Inputs: x, then perhaps a scale for each column, and after that perhaps a bias.
struct Norm {
    bool centred;
    float epsilon;

    const char* name() const { return centred ? "layer_norm" : "rms_norm"; }
    static TensorType infer(TensorTypes inputs);
    bool operator==(const Norm&) const = default;
};

/// A centred Norm over all the pixels of each group of channels. The channels are last, and a scale
/// and a bias are left to its epilogue.
struct GroupNorm {
    int64_t groups;
    float epsilon;

    static const char* name() { return "group_norm"; }
    TensorType infer(TensorTypes inputs) const;
    /// The images, their pixels and their channels.
    static ReduceGeometry geometry(const Shape& input);
    bool operator==(const GroupNorm&) const = default;
};

/// Softmax, or its logarithm, along the last axis.
struct Softmax {
    bool log = false;

    const char* name() const { return log ? "log_softmax" : "softmax"; }
    static TensorType infer(TensorTypes inputs);
    bool operator==(const Softmax&) const = default;
};

}  // namespace tandem
