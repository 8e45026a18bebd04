// Softmax, or with LOG its logarithm.
#include "rows.h"

GROUP_OF(GROUP)
kernel void softmax(BUFFER(input), BUFFER(output), long2 sizes) {
    local float maxima[GROUP];
#if LOG
    local float2 totals[GROUP];
#else
    local float totals[GROUP];
#endif
    const index_t length = OWN_LENGTH;
    global const stored_t* row = POINTER(stored_t, input) + OWN_ROW * length;
    global stored_t* to = POINTER(stored_t, output) + OWN_ROW * length;
    HOLD(row)

    // A NaN is passed over here, and spoils the sum below.
    float row_max = -INFINITY;
    FOR_QUADS (q) {
        const float4 x = first_lanes(QUAD(row), length - QUAD_AT(q), -INFINITY);
        row_max = fmax(row_max, fmax(fmax(x.x, x.y), fmax(x.z, x.w)));
    }
    GROUP_REDUCE(row_max, fmax, maxima);

    // For a logarithm, the ones are counted apart, since they would round a small rest away.
    float2 total = 0.0f;
    float ones = 0.0f;
    FOR_QUADS (q) {
        const float4 terms = first_lanes(exp(QUAD(row) - row_max), length - QUAD_AT(q), 0.0f);
        const float4 whole = LOG ? floor(terms) : 0.0f;
        total = accumulate(total, LOG ? terms - whole : terms);
        ones += (whole.x + whole.y) + (whole.z + whole.w);
    }
#if LOG
    float2 both = (float2)(total.x, ones);
    GROUP_REDUCE(both, SUM_OF, totals);
    const float scale = log1p(both.x + (both.y - 1.0f));
#else
    GROUP_REDUCE(total.x, SUM_OF, totals);
    const float scale = 1.0f / total.x;
#endif
    FOR_QUADS (q) {
        const float4 x = QUAD(row) - row_max;
        STORE4(STORED)(to + QUAD_AT(q), LOG ? x - scale : exp(x) * scale, length - QUAD_AT(q),
                       ALIGNED);
    }
}
