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
    for (int first = 0; first < tiles; first += 4) {
        // Four are loaded together. One that is past the last repeats it, with no weight.
        float2 own[4];
        float4 values[4];
        float new_max = row_max;
        TANDEM_FOR (i, 4) {
            global const float4* partial = partials + min(first + i, tiles - 1) * (QUADS + 1);
            own[i] = LOAD_PARTIAL(partial + QUADS).xy;
            values[i] = LOAD_PARTIAL(partial + quad);
        }
        TANDEM_FOR (i, 4) {
            spoilt |= own[i].x == INFINITY;
            own[i].x = own[i].x == INFINITY || first + i >= tiles ? -INFINITY : own[i].x;
            new_max = fmax(new_max, own[i].x);
        }
        const float origin = new_max == -INFINITY ? 0.0f : new_max;
        const float before = total * exp(row_max - origin);
        total = before;
        TANDEM_FOR (i, 4) {
            own[i].x = exp(own[i].x - origin);
            total = TANDEM_MAD(own[i].y, own[i].x, total);
        }
        const float share = total > 0.0f ? 1.0f / total : 0.0f;
        mean *= before * share;
        TANDEM_FOR (i, 4) {
            if (first + i < tiles)
                mean = TANDEM_MAD(values[i], (float4)(own[i].x * share * TILE), mean);
        }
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
