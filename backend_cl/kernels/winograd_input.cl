// B^T d B for the 4 x 4 inputs of each tile.
#include "winograd.h"

static inline void transform(private float4* d, const int step) {
    const float4 second = d[step];
    const float4 third = d[2 * step];
    d[0] -= third;
    d[step] = second + third;
    d[2 * step] = third - second;
    d[3 * step] = second - d[3 * step];
}

static inline float4 window_sum(private const float4* corner) {
    float4 sum = 0.0f;
    UNROLL for (int i = 0; i < 9; ++i) sum += fabs(corner[i / 3 * 4 + i % 3]);
    return sum;
}

kernel void winograd_input(BUFFER(input), BUFFER(output), SLIDING(conv)) {
    const Sliding s = SLIDING_OF(conv);
    const Share share = share_of(s, s.input_channels);
    if (!share.exists) {
        return;
    }
    const Patch patch = patch_at(s, share.line, share.x);
    float4 d[16];
    UNROLL for (int i = 0; i < 16; ++i) {
        const int y = patch.top + i / 4;
        const int x = patch.left + i % 4;
        d[i] = LOAD4(STORED)(POINTER(stored_t, input) + (pixel_at(s, patch, y, x) + share.channel), inside(s.y, y) && inside(s.x, x) ? 4 : 0, true);
    }
    float4 least = INFINITY;
    float4 total = 0.0f;
    UNROLL for (int i = 0; i < 4; ++i) {
        const float4 window = window_sum(d + i / 2 * 4 + i % 2);
        const bool exists = share.y + i / 2 < s.y.output && share.x + i % 2 < s.x.output;
        least = exists ? fmin(least, window) : least;
        total += window;
    }
    float4 energy = LEAST_INPUT_ENERGY;
    UNROLL for (int i = 0; i < 16; ++i) energy = fma(d[i], d[i], energy);
    global float* guard = POINTER(float, output) + share.at;
    store_quad(guard + FLOOR_PLANE * share.plane, least, 4, true);
    store_quad(guard + ENERGY_PLANE * share.plane, select(energy, total, total == 0.0f), 4, true);

    UNROLL for (int i = 0; i < 4; ++i) transform(d + 4 * i, 1);
    UNROLL for (int i = 0; i < 4; ++i) transform(d + i, 4);
    UNROLL for (int i = 0; i < 16; ++i) {
        store_quad(POINTER(float, output) + (i * share.plane + share.at), d[i], 4, true);
    }
}
