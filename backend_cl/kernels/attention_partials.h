// What attention for one query leaves for each head and each tile of 64 keys, and how those merge.
// A partial is QUADS quads of weighted values over 64, so that they cannot overflow. One more has
// the greatest score, which is +infinity if one is NaN, and the sum of the weights about that.
#ifndef TANDEM_ATTENTION_PARTIALS_H
#define TANDEM_ATTENTION_PARTIALS_H

#include "attention.h"

#if LAST_MERGES
#include "nvidia_ptx.h"
#define LOAD_PARTIAL(at) as_float4(load_fresh((global const uint4*)(at)))
#else
#define LOAD_PARTIAL(at) (*(at))
#endif

#define TILE 64
#define QUADS (FIXED_VALUE_DIM / 4)

#define PARTIALS_OF(head)        \
    (POINTER(float4, partials) + \
     (batch * HEADS + (head)) * ((CAPACITY + TILE - 1) / TILE) * (QUADS + 1))

// Declares the keys that the query sees, and how many tiles they fill.
#define FIND_TILES(batch)                              \
    FIND_LENGTH(batch);                                \
    const int start = FIRST_SEEN(0);                   \
    const int end = min(causal_offset + 1, key_count); \
    const int tiles = max(end - start + TILE - 1, 0) / TILE

// One quad of a head's output. It is a mean all along, so it too stays in range.
static inline float4 merged(global const float4* partials, int tiles, int quad, float sink) {
    float row_max = sink;
    float total = sink == -INFINITY ? 0.0f : 1.0f;
    bool spoilt = !(sink < INFINITY);
    float4 mean = 0.0f;
    UNROLL_BY(4)
    for (int tile = 0; tile < tiles; ++tile, partials += QUADS + 1) {
        const float2 own = LOAD_PARTIAL(partials + QUADS).xy;
        const float4 values = LOAD_PARTIAL(partials + quad);
        spoilt |= own.x == INFINITY;
        const float tile_max = own.x == INFINITY ? -INFINITY : own.x;
        const float new_max = fmax(row_max, tile_max);
        const float origin = new_max == -INFINITY ? 0.0f : new_max;
        const float before = total * exp(row_max - origin);
        const float factor = exp(tile_max - origin);
        total = fma(own.y, factor, before);
        const float share = total > 0.0f ? 1.0f / total : 0.0f;
        mean = fma(values, (float4)(factor * share * TILE), mean * (before * share));
        row_max = new_max;
    }
    if (spoilt || (RULE == UNFUSED && total == 0.0f)) {
        return mean * (RULE == NAN_TO_ZERO ? 0.0f : NAN);
    }
    return mean;
}

#define STORE_MERGED(head, quad)                              \
    STORE4(STORED)(HEAD(stored_t, output, head) + (quad) * 4, \
                   merged(PARTIALS_OF(head), tiles, quad, SINK(head)), 4, true)

#endif
