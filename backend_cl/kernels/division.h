// Division by a number that the host knows, as Granlund and Montgomery's multiplication.
#ifndef TANDEM_DIVISION_H
#define TANDEM_DIVISION_H

#include "helpers.h"

// For a dividend below 2^31. `by` is the host's `reciprocal_of` the divisor.
static inline uint quotient_of(uint x, int2 by) { return (mul_hi(x, (uint)by.x) + x) >> by.y; }

static inline uindex_t divide_index(uindex_t x, uindex_t divisor, int2 by) {
    return sizeof(x) == 4 ? quotient_of(x, by) : x / divisor;
}

#endif
