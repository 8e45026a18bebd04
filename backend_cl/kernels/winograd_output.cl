// A^T m A for each tile, and the epilogue.
#include "epilogue.h"
#include "winograd.h"

// Four outputs by plain sums.
static inline float4 directly(Sliding s, Patch patch, global const stored_t* image,
                              global const stored_t* weights) {
    const index_t terms = (index_t)s.input_channels * 9;
    float4 sum = 0.0f;
    for (int tap = 0; tap < 9; ++tap) {
        const int y = patch.top + tap / 3;
        const int x = patch.left + tap % 3;
        const bool present = inside(s.y, y) && inside(s.x, x);
        global const stored_t* pixel = image + pixel_at(s, patch, y, x);
        UNROLL_BY(4)
        for (index_t channel = 0; channel < s.input_channels; ++channel) {
            global const stored_t* w = weights + (channel * 9 + tap);
            sum = TANDEM_MAD((float4)(present ? WIDEN(STORED)(pixel[channel]) : 0.0f),
                             (float4)(WIDEN(STORED)(w[0]), WIDEN(STORED)(w[terms]),
                                      WIDEN(STORED)(w[2 * terms]), WIDEN(STORED)(w[3 * terms])),
                             sum);
        }
    }
    return sum;
}

kernel void winograd_output(HOOK_PARAMETERS BUFFER(products), BUFFER(input), BUFFER(weights),
                            BUFFER(output), SLIDING(conv), EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    const Sliding s = SLIDING_OF(conv);
    const TilePart part = tile_part_of(s, s.output_channels);
    if (!part.exists) {
        return;
    }
    float4 rows[4][2];
    TANDEM_FOR (y, 4) {
        float4 m[4];
        TANDEM_FOR (x, 4) {
            m[x] =
                load_quad(POINTER(float, products) + ((4 * y + x) * part.plane + part.at), 4, true);
        }
        rows[y][0] = m[0] + (m[1] + m[2]);
        rows[y][1] = (m[1] - m[2]) - m[3];
    }
    global const float* guard = POINTER(float, products) + part.at;
    const float4 least_terms = load_quad(guard + FLOOR_PLANE * part.plane, 4, true);
    const float4 needed =
        sqrt(load_quad(guard + ENERGY_PLANE * part.plane, 4, true) / (float)s.input_channels) *
        (1 / (REACH * FILTER_SCALE));
    const float4 bias = SHARE_OF_BIAS * fabs(BIAS_AT(part.channel, 4));
    UNROLL
    for (int i = 0; i < 4; ++i) {
        const int y = i / 2;
        const int x = i % 2;
        // Mesa leaves this a loop, so no array is indexed by its counter.
#define COLUMN(row) (x == 0 ? rows[row][0] : rows[row][1])
        float4 sum =
            y == 0 ? COLUMN(0) + (COLUMN(1) + COLUMN(2)) : (COLUMN(1) - COLUMN(2)) - COLUMN(3);
        if (part.y + y < s.y.output && part.x + x < s.x.output) {
            // This tile loses so little that a sum can also vouch for its own terms.
            if (!all(isfinite(needed) && fmax(least_terms, fabs(sum)) + bias >= needed)) {
                sum = directly(
                    s, patch_at(s, part.line + y, part.x + x), POINTER(stored_t, input),
                    POINTER(stored_t, weights) + (index_t)part.channel * s.input_channels * 9);
            }
            const index_t at =
                ((part.line + y) * s.x.output + part.x + x) * s.output_channels + part.channel;
            EPILOGUE_AND_STORE(POINTER(output_t, output), sum, at, part.channel, 4);
        }
    }
}
