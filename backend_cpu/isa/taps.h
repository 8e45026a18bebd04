#pragma once

#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA {

/// The taps of one output that fall inside the image, along one axis.
struct TapRange {
    int64_t first;
    int64_t count;
    int64_t input;   ///< What tap `first` reads.
    int64_t padded;  ///< The taps inside the image or its padding.
};

TANDEM_INLINE int64_t taps_below(const SlidingAxis& axis, int64_t origin, int64_t limit) {
    if (origin + (axis.kernel - 1) * axis.dilation < limit) {
        return axis.kernel;
    }
    return origin >= limit ? 0 : (limit - origin + axis.dilation - 1) / axis.dilation;
}

TANDEM_INLINE TapRange taps_of(const SlidingAxis& axis, int64_t output) {
    const int64_t origin = output * axis.stride - axis.pad_start;
    const int64_t first = taps_below(axis, origin, 0);
    return {first, taps_below(axis, origin, axis.input) - first, origin + first * axis.dilation,
            taps_below(axis, origin, axis.input + axis.pad_end)};
}

}  // namespace tandem::cpu::TANDEM_ISA
