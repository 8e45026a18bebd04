// Layer norm, or RMS norm if it is not centred.
#include "moments.h"
#include "rows.h"

// `flags` says whether it is centred, has a scale, and has a bias.
GROUP_OF(GROUP)
kernel void norm(HOOK_PARAMETERS BUFFER(input), BUFFER(scale), BUFFER(bias), BUFFER(output),
                 long2 sizes, int4 flags, float epsilon) {
    local float sums[GROUP];
    local float2 pairs[GROUP];
    FIND_ROW();

    float2 total = 0.0f;
    FOR_QUADS (q) total = accumulate(total, QUAD(q));
    GROUP_REDUCE(float, total.x, SUM_OF, sums);
    const float share = 1.0f / (index_t)sizes.x;
    const float rough = flags.x ? total.x * share : 0.0f;

    total = 0.0f;
    float rest = 0.0f;
    FOR_QUADS (q) {
        const float4 x = first_lanes(QUAD(q) - rough, length - QUAD_AT(q), 0.0f);
        total = accumulate(total, x * x);
        rest += sum_of_lanes(x);
    }
    float2 both = (float2)(flags.x ? rest : 0.0f, total.x);
    GROUP_SUM_PAIR(both, pairs);
    const float2 moments = moments_about(rough, both, share);
    const float factor = rsqrt(moments.y + epsilon);

    FOR_QUADS (q) {
        const index_t at = QUAD_AT(q);
        float4 y = (QUAD(q) - moments.x) * factor;
        if (flags.y) y *= LOAD4(STORED)(POINTER(stored_t, scale) + at, length - at, ALIGNED);
        if (flags.z) y += LOAD4(STORED)(POINTER(stored_t, bias) + at, length - at, ALIGNED);
        STORE_QUAD(q, y);
    }
}
