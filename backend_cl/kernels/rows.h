// Kernels that read each row several times. ITEMS work-items take a row, in quads that are dealt
// out in turn. If HELD is above 0, that many quads for each work-item cover the row, and it is read
// from memory only once.
#ifndef TANDEM_ROWS_H
#define TANDEM_ROWS_H

#include "group_reduce.h"
#include "hooks.h"

// `sizes` is the length and the number of the rows. Rows past the last are empty.
#define OWN_LENGTH (OWN_ROW < sizes.y ? (index_t)sizes.x : 0)
#define ALIGNED (ALWAYS_ALIGNED || sizes.x % 4 == 0)
#define QUAD_AT(q) (((q) * ITEMS + (index_t)ROW_LANE) * 4)

#define LOAD_QUAD(q, aligned)                                                                     \
    LOAD_INPUT(&hooks, STORED, POINTER(stored_t, input), start + QUAD_AT(q), length - QUAD_AT(q), \
               aligned)
#define STORE_QUAD(q, value)                                                   \
    STORE_OUTPUT(STORED, POINTER(stored_t, output), start + QUAD_AT(q), value, \
                 length - QUAD_AT(q), ALIGNED)

// Declares a work-item's row. In the body of FOR_QUADS, QUAD(q) is that quad's values.
#define FIND_ROW()                          \
    FIND_HOOKS();                           \
    const index_t length = OWN_LENGTH;      \
    const index_t start = OWN_ROW * length; \
    HOLD_ROW()

#if HELD > 0
#define FOR_QUADS(q) TANDEM_FOR (q, HELD)
#define QUAD(q) held[q]
#define HOLD_ROW()                                   \
    float4 held[HELD];                               \
    if (ALIGNED) {                                   \
        FOR_QUADS (q) held[q] = LOAD_QUAD(q, true);  \
    } else {                                         \
        FOR_QUADS (q) held[q] = LOAD_QUAD(q, false); \
    }
#else
#define FOR_QUADS(q) for (index_t q = 0; QUAD_AT(q) < length; ++q)
#define QUAD(q) LOAD_QUAD(q, ALIGNED)
#define HOLD_ROW()
#endif

// The first `count` lanes of a quad, and `filler` in the rest.
static inline float4 first_lanes(float4 quad, index_t count, float filler) {
    count = ALWAYS_ALIGNED && count > 0 ? 4 : count;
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
