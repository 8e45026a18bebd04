// Operators that only rearrange elements.
#pragma once

#include <tandem/attributes.hpp>

#include "types.hpp"

namespace tandem {

/// The same bytes with another shape. It is a copy only where the result needs memory of its own.
struct Reshape {
    Shape shape;

    static const char* name() { return "reshape"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Reshape&) const = default;
};

/// The same bytes as another type of the same size.
struct Bitcast {
    DType to;

    static const char* name() { return "bitcast"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Bitcast&) const = default;
};

/// Output axis i is input axis `axes[i]`.
struct Transpose {
    PerAxis axes;

    static const char* name() { return "transpose"; }
    TensorType infer(TensorTypes inputs) const;

    /// Values for each input axis, in the output's order.
    PerAxis permute(const PerAxis& values) const;

    /// Whether only axes of extent 1 move, so that a Reshape does the same.
    bool keeps_order(const Shape& input) const;
    bool operator==(const Transpose&) const = default;
};

/// Output index i on an axis is input index `start + i * step`.
struct Slice {
    PerAxis starts;
    PerAxis steps;
    Shape shape;

    static const char* name() { return "slice"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Slice&) const = default;
};

struct Expand {
    Shape shape;

    static const char* name() { return "broadcast_to"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Expand&) const = default;
};

struct Concat {
    int axis;

    static const char* name() { return "concat"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Concat&) const = default;
};

/// Inputs: the tensor, and the one value that `PadMode::constant` adds.
struct Pad {
    static constexpr int64_t max_cells = int64_t{1} << 40;  ///< On each side of an axis.

    PerAxis before;
    PerAxis after;
    PadMode mode;

    static const char* name() { return "pad"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const Pad&) const = default;
};

template <class T>
concept Rearrangement = one_of<T, Reshape, Bitcast, Transpose, Slice, Expand, Concat, Pad>;

}  // namespace tandem
