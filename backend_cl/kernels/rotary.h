// Rotary position embedding, of LANES neighbours. That is 4 if no quad straddles the halves of a
// head, and otherwise 1. INTERLEAVED says whether a pair is two neighbours.
#ifndef TANDEM_ROTARY_H
#define TANDEM_ROTARY_H

#include "storage.h"

// `x` is at place i of its head. The cosines and the sines are one row of their tables.
static inline float4 rotated(global const stored_t* x, int i, int pairs,
                             global const float* cosines, global const float* sines, int columns) {
    const float4 own = LOAD4(STORED)(x, LANES, LANES == 4);
    if (i >= 2 * pairs) {
        return own;
    }
    const bool is_first = INTERLEAVED ? i % 2 == 0 : i < pairs;
    const int apart = INTERLEAVED ? 1 : pairs;
    const int entry = columns != pairs ? i : INTERLEAVED ? i / 2 : is_first ? i : i - pairs;
    const float4 other = LOAD4(STORED)(x + (is_first ? apart : -apart), LANES, LANES == 4);
    return own * load_quad(cosines + entry, LANES, LANES == 4) +
           (is_first ? -other : other) * load_quad(sines + entry, LANES, LANES == 4);
}

#endif
