// G g G^T for each 3 x 3 filter of weights that are [output][input][3][3].
#include "winograd.h"

static inline float4 spread(float a, float b, float c) {
    return (float4)(a, (a + c + b) * 0.5f, (a + c - b) * 0.5f, c);
}

kernel void winograd_filter(BUFFER(weights), BUFFER(output), SLIDING(conv)) {
    const Sliding s = SLIDING_OF(conv);
    const index_t filters = (index_t)s.input_channels * s.output_channels;
    const index_t at = get_global_id(0);
    if (at >= filters) {
        return;
    }
    global const stored_t* g =
        POINTER(stored_t, weights) +
        (at % s.output_channels * s.input_channels + at / s.output_channels) * 9;
    float least = INFINITY;
    float total = 0.0f;
    float squares = LEAST_FILTER_ENERGY;
    TANDEM_FOR (tap, 9) {
        const float magnitude = fabs(WIDEN(STORED)(g[tap]));
        least = fmin(least, magnitude);
        total += magnitude;
        squares = TANDEM_MAD(magnitude, magnitude, squares);
    }
    global float* guard = POINTER(float, output) + at;
    guard[FLOOR_PLANE * filters] = fmin(least, total * (MOST_OF_MEAN / 9));
    guard[ENERGY_PLANE * filters] =
        total == 0.0f ? 0.0f : squares * (FILTER_SCALE * FILTER_SCALE / 9);

    float4 rows[3];
    TANDEM_FOR (y, 3) {
        rows[y] = spread(WIDEN(STORED)(g[3 * y]), WIDEN(STORED)(g[3 * y + 1]),
                         WIDEN(STORED)(g[3 * y + 2]));
    }
    TANDEM_LANES(float, top, rows[0]);
    TANDEM_LANES(float, middle, rows[1]);
    TANDEM_LANES(float, bottom, rows[2]);
    TANDEM_FOR (x, 4) {
        const float4 column = spread(top[x], middle[x], bottom[x]);
        global float* to = POINTER(float, output) + (x * filters + at);
        to[0] = column.s0;
        to[4 * filters] = column.s1;
        to[8 * filters] = column.s2;
        to[12 * filters] = column.s3;
    }
}
