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
    TANDEM_FOR (i, 9) sum += fabs(corner[i / 3 * 4 + i % 3]);
    return sum;
}

kernel void winograd_input(BUFFER(input), BUFFER(output), SLIDING(conv)) {
    const Sliding s = SLIDING_OF(conv);
    const TilePart part = tile_part_of(s, s.input_channels);
    if (!part.exists) {
        return;
    }
    const Patch patch = patch_at(s, part.line, part.x);
    float4 d[16];
    TANDEM_FOR (i, 16) {
        const int y = patch.top + i / 4;
        const int x = patch.left + i % 4;
        d[i] = LOAD4(STORED)(POINTER(stored_t, input) + (pixel_at(s, patch, y, x) + part.channel),
                             inside(s.y, y) && inside(s.x, x) ? 4 : 0, true);
    }
    float4 least = INFINITY;
    float4 total = 0.0f;
    TANDEM_FOR (i, 4) {
        const float4 window = window_sum(d + i / 2 * 4 + i % 2);
        const bool exists = part.y + i / 2 < s.y.output && part.x + i % 2 < s.x.output;
        least = exists ? fmin(least, window) : least;
        total += window;
    }
    float4 energy = LEAST_INPUT_ENERGY;
    TANDEM_FOR (i, 16) energy = TANDEM_MAD(d[i], d[i], energy);
    global float* guard = POINTER(float, output) + part.at;
    store_quad(guard + FLOOR_PLANE * part.plane, least, 4, true);
    store_quad(guard + ENERGY_PLANE * part.plane, select(energy, total, total == 0.0f), 4, true);

    TANDEM_FOR (i, 4) transform(d + 4 * i, 1);
    TANDEM_FOR (i, 4) transform(d + i, 4);
    TANDEM_FOR (i, 16) {
        store_quad(POINTER(float, output) + (i * part.plane + part.at), d[i], 4, true);
    }
}
