// Softmax, or with LOG its logarithm.
#include "rows.h"

GROUP_OF(GROUP)
kernel void softmax(HOOK_PARAMETERS BUFFER(input), BUFFER(output), long2 sizes) {
    local float maxima[GROUP];
#if LOG
    local float2 totals[GROUP];
#else
    local float totals[GROUP];
#endif
    FIND_ROW();

    // A NaN is passed over here, and spoils the sum below.
    float row_max = -INFINITY;
    FOR_QUADS (q) {
        const float4 x = first_lanes(QUAD(q), length - QUAD_AT(q), -INFINITY);
        row_max = fmax(row_max, fmax(fmax(x.x, x.y), fmax(x.z, x.w)));
    }
    GROUP_REDUCE(float, row_max, fmax, maxima);

    // For a logarithm, the ones are counted apart, since they would round a small rest away.
    float2 total = 0.0f;
    float ones = 0.0f;
    FOR_QUADS (q) {
        const float4 terms = first_lanes(exp(QUAD(q) - row_max), length - QUAD_AT(q), 0.0f);
        const float4 whole = LOG ? floor(terms) : 0.0f;
        total = accumulate(total, LOG ? terms - whole : terms);
        ones += (whole.x + whole.y) + (whole.z + whole.w);
    }
#if LOG
    float2 both = (float2)(total.x, ones);
    GROUP_SUM_PAIR(both, totals);
    const float scale = log1p(both.x + (both.y - 1.0f));
#else
    GROUP_REDUCE(float, total.x, SUM_OF, totals);
    const float scale = 1.0f / total.x;
#endif
    FOR_QUADS (q) {
        const float4 x = QUAD(q) - row_max;
        STORE_QUAD(q, LOG ? x - scale : exp(x) * scale);
    }
}
