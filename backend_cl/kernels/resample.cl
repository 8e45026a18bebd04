// Weighted sums of the rows of [outer, length, inner]. A work-item makes four columns if they are
// ALIGNED, and otherwise one.
#include "storage.h"

#define LANES (ALIGNED ? 4 : 1)

// `sizes` is the length, inner, the output's rows in a slab, and all its elements.
kernel void resample(BUFFER(input), BUFFER(indices), BUFFER(weights), BUFFER(output), long4 sizes,
                     long taps) {
    const uindex_t at = get_global_id(0) * LANES;
    if (at >= sizes.w) {
        return;
    }
    const uindex_t inner = sizes.y;
    const uindex_t count = sizes.z;
    const index_t first_tap = at / inner % count * (index_t)taps;
    global const stored_t* column =
        POINTER(stored_t, input) + (at / inner / count * (index_t)sizes.x * inner + at % inner);
    float4 sum = 0.0f;
    for (index_t tap = first_tap; tap < first_tap + (index_t)taps; ++tap) {
        const long index = POINTER(long, indices)[tap];
        const float weight = POINTER(float, weights)[tap];
        if (index >= 0 && index < sizes.x && weight != 0.0f) {
            sum += LOAD4(STORED)(column + (index_t)index * inner, LANES, ALIGNED) * weight;
        }
    }
    STORE4(STORED)(POINTER(stored_t, output) + at, sum, LANES, ALIGNED);
}
