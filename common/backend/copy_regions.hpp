// Each Rearrangement as strided copies, so that a backend needs one kernel for them all.
#pragma once

#include "backend.hpp"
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

/// The request is for a Rearrangement.
CopyRegions regions_of(const Request& request);

/// Where the elements of a Transpose, a Slice, an Expand or a plain copy are in its input.
View source_of(const Op& op, const Shape& input, const Shape& output);

CopyRegions pad_regions(const Pad& pad, const Shape& input, const Shape& output);

/// Appends the region that copies a box of the given extents, unless the box is empty.
void add_region(CopyRegions& regions, size_t input, const Shape& extents, const View& source,
                const View& target);

}  // namespace tandem
