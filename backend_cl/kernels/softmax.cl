// Softmax, or with LOG its logarithm.
#include "rows.h"

GROUP_OF(GROUP)
kernel void softmax(BUFFER(input), BUFFER(output), long2 sizes) {
    local float tops[GROUP];
    local float totals[GROUP];
    const index_t length = OWN_LENGTH;
    global const stored_t* row = POINTER(stored_t, input) + TEAM * length;
    global stored_t* to = POINTER(stored_t, output) + TEAM * length;
    HOLD(row)

    // A NaN is passed over here, and spoils the sum below.
    float top = -INFINITY;
    FOR_QUADS {
        const float4 x = first_lanes(QUAD(row), length - QUAD_AT(q), -INFINITY);
        top = fmax(top, fmax(fmax(x.x, x.y), fmax(x.z, x.w)));
    }
    GROUP_REDUCE(top, fmax, tops);

    float2 total = 0.0f;
    FOR_QUADS total = accumulate(total, first_lanes(exp(QUAD(row) - top), length - QUAD_AT(q), 0.0f));
    GROUP_REDUCE(total.x, formula_add, totals);

    const float scale = LOG ? log(total.x) : 1.0f / total.x;
    FOR_QUADS {
        const float4 x = QUAD(row) - top;
        STORE4(STORED)(to + QUAD_AT(q), LOG ? x - scale : exp(x) * scale, length - QUAD_AT(q),
                       ALIGNED);
    }
}
