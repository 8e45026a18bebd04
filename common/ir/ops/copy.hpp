// Operators that only rearrange elements. Each describes itself as strided copies, so a backend
// needs one kernel for them all.
#pragma once

#include <tandem/attributes.hpp>
#include <vector>

#include "window.hpp"

namespace tandem {

/// A collapsed box of elements that moves from one input to the output.
struct CopyRegion {
    size_t input;
    Window window;
    View source;
    View target;

    /// The dimension in which the source is contiguous, if the copy transposes it with the
    /// target's contiguous dimension 0. Otherwise 0.
    int transposed_dimension() const;

    /// Makes that dimension number 1.
    void bring_transposition_forward();
};

/// Regions are never empty, and together they write each output element once.
using CopyRegions = std::vector<CopyRegion>;

template <class T>
concept Rearrangement =
    requires(T op, TensorTypes inputs, Shape output) { op.regions(inputs, output); };

/// The same bytes with another shape. It is a copy only where the result needs memory of its own.
struct Reshape {
    Shape shape;

    static const char* name() { return "reshape"; }
    TensorType infer(TensorTypes inputs) const;
    static CopyRegions regions(TensorTypes inputs, const Shape& output);
    bool operator==(const Reshape&) const = default;
};

/// The same bytes as another type of the same size.
struct Bitcast {
    DType to;

    static const char* name() { return "bitcast"; }
    TensorType infer(TensorTypes inputs) const;
    static CopyRegions regions(TensorTypes inputs, const Shape& output) {
        return Reshape::regions(inputs, output);
    }
    bool operator==(const Bitcast&) const = default;
};

/// Output axis i is input axis `axes[i]`.
struct Transpose {
    PerAxis axes;

    static const char* name() { return "transpose"; }
    TensorType infer(TensorTypes inputs) const;
    CopyRegions regions(TensorTypes inputs, const Shape& output) const;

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
    CopyRegions regions(TensorTypes inputs, const Shape& output) const;
    bool operator==(const Slice&) const = default;
};

struct Expand {
    Shape shape;

    static const char* name() { return "broadcast_to"; }
    TensorType infer(TensorTypes inputs) const;
    static CopyRegions regions(TensorTypes inputs, const Shape& output);
    bool operator==(const Expand&) const = default;
};

struct Concat {
    int axis;

    static const char* name() { return "concat"; }
    TensorType infer(TensorTypes inputs) const;
    CopyRegions regions(TensorTypes inputs, const Shape& output) const;
    bool operator==(const Concat&) const = default;
};

/// Inputs: the tensor, and the one value that `PadMode::constant` adds.
struct Pad {
    PerAxis before;
    PerAxis after;
    PadMode mode;

    static const char* name() { return "pad"; }
    TensorType infer(TensorTypes inputs) const;
    CopyRegions regions(TensorTypes inputs, const Shape& output) const;
    bool operator==(const Pad&) const = default;
};

/// Appends the region that copies a box of the given extents, unless the box is empty.
void add_region(CopyRegions& regions, size_t input, const Shape& extents, const View& source,
                const View& target);

}  // namespace tandem
