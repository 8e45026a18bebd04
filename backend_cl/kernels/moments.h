// A mean and a variance, from sums about a rough estimate of the mean. Its rounding would otherwise
// be all that is left of a row of equal values.
#ifndef TANDEM_MOMENTS_H
#define TANDEM_MOMENTS_H

#include "helpers.h"

// `sums` is of the differences from `rough` and of their squares, and `share` is 1 over their
// count.
static inline float2 moments_about(float rough, float2 sums, float share) {
    const float rest = sums.x * share;
    const float square = sums.y * share;
    return (float2)(rough + rest, square > rest * rest ? square - rest * rest : square);
}

static inline float sum_of_lanes(float4 quad) { return (quad.x + quad.y) + (quad.z + quad.w); }

// The sums that a part adds, from its count and its own mean and variance.
static inline float2 sums_about(float rough, float count, float2 moments) {
    const float x = moments.x - rough;
    return count * (float2)(x, TANDEM_MAD(x, x, moments.y));
}

#endif
