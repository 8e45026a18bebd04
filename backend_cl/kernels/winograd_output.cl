// A^T m A for each tile, and the epilogue.
#include "epilogue.h"
#include "winograd.h"

// Four outputs by plain sums. The transforms subtract, and so turn an infinity into NaN.
static inline float4 directly(Sliding s, Patch patch, global const stored_t* image,
                              global const stored_t* weights) {
    const index_t terms = (index_t)s.input_channels * 9;
    float4 sum = 0.0f;
    for (index_t term = 0; term < terms; ++term) {
        const int y = patch.top + term % 9 / 3;
        const int x = patch.left + term % 3;
        if (inside(s.y, y) && inside(s.x, x)) {
            global const stored_t* w = weights + term;
            sum = fma((float4)(WIDEN(STORED)(image[pixel_at(s, patch, y, x) + term / 9])),
                      (float4)(WIDEN(STORED)(w[0]), WIDEN(STORED)(w[terms]),
                               WIDEN(STORED)(w[2 * terms]), WIDEN(STORED)(w[3 * terms])),
                      sum);
        }
    }
    return sum;
}

kernel void winograd_output(BUFFER(products), BUFFER(input), BUFFER(weights), BUFFER(output),
                            SLIDING(conv), EPILOGUE_PARAMETERS) {
    const Sliding s = SLIDING_OF(conv);
    const Share share = share_of(s, s.output_channels);
    if (!share.exists) {
        return;
    }
    float4 rows[4][2];
    UNROLL for (int y = 0; y < 4; ++y) {
        float4 m[4];
        UNROLL for (int x = 0; x < 4; ++x) {
            m[x] = load_quad(POINTER(float, products) + ((4 * y + x) * share.plane + share.at), 4, true);
        }
        rows[y][0] = m[0] + (m[1] + m[2]);
        rows[y][1] = (m[1] - m[2]) - m[3];
    }
    UNROLL for (int i = 0; i < 4; ++i) {
        const int y = i / 2;
        const int x = i % 2;
        float4 sum = y == 0 ? rows[0][x] + (rows[1][x] + rows[2][x]) : (rows[1][x] - rows[2][x]) - rows[3][x];
        if (share.y + y < s.y.output && share.x + x < s.x.output) {
            if (!all(isfinite(sum))) {
                sum = directly(s, patch_at(s, share.line + y, share.x + x), POINTER(stored_t, input), POINTER(stored_t, weights) + (index_t)share.channel * s.input_channels * 9);
            }
            const index_t at = ((share.line + y) * s.x.output + share.x + x) * s.output_channels + share.channel;
            FINISH_QUAD(POINTER(output_t, output), sum, at, share.channel, 4);
        }
    }
}
