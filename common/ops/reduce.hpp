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
};

/// Softmax, or its logarithm, along the last axis.
struct Softmax {
    bool log = false;

    const char* name() const { return log ? "log_softmax" : "softmax"; }
    static TensorType infer(TensorTypes inputs);
};

}  // namespace tandem
