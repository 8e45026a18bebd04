// Layer norm, or RMS norm if it is not centred.
#include "rows.h"

// `flags` says whether it is centred, has a scale, and has a bias.
GROUP_OF(GROUP)
kernel void norm(HOOK_PARAMETERS BUFFER(input), BUFFER(scale), BUFFER(bias), BUFFER(output), long2 sizes,
                 int4 flags, float epsilon) {
    local float sums[GROUP];
    local float2 moments[GROUP];
    FIND_ROW();

    float2 total = 0.0f;
    FOR_QUADS (q) total = accumulate(total, QUAD(q));
    GROUP_REDUCE(total.x, SUM_OF, sums);
    const float rough = flags.x ? total.x / length : 0.0f;

    // The mean and the variance are taken about that estimate, whose rounding would otherwise be
    // all that is left of a row of equal values.
    total = 0.0f;
    float rest = 0.0f;
    FOR_QUADS (q) {
        const float4 x = first_lanes(QUAD(q) - rough, length - QUAD_AT(q), 0.0f);
        total = accumulate(total, x * x);
        rest += (x.x + x.y) + (x.z + x.w);
    }
    float2 both = (float2)(rest, total.x);
    GROUP_REDUCE(both, SUM_OF, moments);
    rest = flags.x ? both.x / length : 0.0f;
    const float mean = rough + rest;
    const float square = both.y / length;
    const float factor =
        1.0f / sqrt((square > rest * rest ? square - rest * rest : square) + epsilon);

    FOR_QUADS (q) {
        const index_t at = QUAD_AT(q);
        float4 y = (QUAD(q) - mean) * factor;
        if (flags.y) y *= LOAD4(STORED)(POINTER(stored_t, scale) + at, length - at, ALIGNED);
        if (flags.z) y += LOAD4(STORED)(POINTER(stored_t, bias) + at, length - at, ALIGNED);
        STORE_QUAD(q, y);
    }
}
