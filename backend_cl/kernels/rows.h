// Kernels that read each row several times. ITEMS work-items take a row, in quads that are dealt
// out in turn. If HELD is above 0, that many quads for each work-item cover the row, and it is read
// from memory only once.
#ifndef TANDEM_ROWS_H
#define TANDEM_ROWS_H

#include "group_reduce.h"
#include "storage.h"

// `sizes` is the length and the number of the rows. Rows past the last are empty.
#define OWN_LENGTH (OWN_ROW < sizes.y ? (index_t)sizes.x : 0)
#define ALIGNED (sizes.x % 4 == 0)
#define QUAD_AT(q) (((q) * ITEMS + (index_t)ROW_LANE) * 4)

#define SUM_OF(a, b) ((a) + (b))

// In the body of FOR_QUADS, QUAD(row) is that quad's values.
#if HELD > 0
#define FOR_QUADS(q) TANDEM_FOR (q, HELD)
#define QUAD(row) row##_held[q]
#define HOLD(row)                                                                                  \
    float4 row##_held[HELD];                                                                       \
    if (ALIGNED) {                                                                                 \
        FOR_QUADS (q) row##_held[q] = LOAD4(STORED)(row + QUAD_AT(q), length - QUAD_AT(q), true);  \
    } else {                                                                                       \
        FOR_QUADS (q) row##_held[q] = LOAD4(STORED)(row + QUAD_AT(q), length - QUAD_AT(q), false); \
    }
#else
#define FOR_QUADS(q) for (index_t q = 0; QUAD_AT(q) < length; ++q)
#define QUAD(row) LOAD4(STORED)(row + QUAD_AT(q), length - QUAD_AT(q), ALIGNED)
#define HOLD(row)
#endif

// The first `count` lanes of a quad, and `filler` in the rest.
static inline float4 first_lanes(float4 quad, index_t count, float filler) {
    return (float4)(count > 0 ? quad.x : filler, count > 1 ? quad.y : filler,
                    count > 2 ? quad.z : filler, count > 3 ? quad.w : filler);
}

// Adds a quad to a sum in x. For a row of millions, y keeps what was lost, as Kahan's sum does.
static inline float2 accumulate(float2 total, float4 quad) {
    const float term = (quad.x + quad.y) + (quad.z + quad.w) - total.y;
    const float sum = total.x + term;
    return (float2)(sum, HELD > 0 || !isfinite(sum) ? 0.0f : (sum - total.x) - term);
}

#endif
