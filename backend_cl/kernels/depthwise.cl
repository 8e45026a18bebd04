// Depthwise convolution of channels-last images, with weights as [kernel y][kernel x][channel]. A
// work-item makes four channels of a run of PIXELS pixels, which are APART along x. For more than
// one, the host defines the kernel's SIDE and its STRIDE along x, APART is its dilation, and each
// input is loaded once for all that it reaches.
#include "epilogue.h"
#include "sliding.h"

kernel void depthwise(HOOK_PARAMETERS BUFFER(input), BUFFER(weights), BUFFER(output), SLIDING(conv),
                      EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    const Sliding s = SLIDING_OF(conv);
    const uindex_t quads = conv_x.s7;
    const uindex_t runs = conv_y.s7;
    const uindex_t run = divide_index(get_global_id(0), quads, s.by_channels);
    const int channel = ((uindex_t)get_global_id(0) - run * quads) * 4;
    const uindex_t line = divide_index(run, runs, s.by_columns);
    if (line >= (uindex_t)s.batch * s.y.output) {
        return;
    }
    const uint in_line = run - line * runs;
    const int first = in_line / APART * APART * PIXELS + in_line % APART;
    const Patch patch = patch_at(s, line, first);
    const int count = s.input_channels - channel;
    global const stored_t* image = POINTER(stored_t, input) + channel;
    global const stored_t* weight = POINTER(stored_t, weights) + channel;

    float4 acc[PIXELS];
    TANDEM_FOR (p, PIXELS) acc[p] = 0.0f;
#ifdef SIDE
    UNROLL_BY(ROWS_AT_ONCE)
    for (int ky = 0; ky < SIDE; ++ky) {
        const int y = patch.top + ky * s.y.dilation;
        global const stored_t* row = image + pixel_at(s, patch, clamp(y, 0, s.y.input - 1), 0);
        float4 w[SIDE];
        TANDEM_FOR (kx, SIDE) {
            w[kx] = LOAD4(STORED)(weight + (ky * SIDE + kx) * s.input_channels,
                                  OUTPUT_ALIGNED ? 4 : count, OUTPUT_ALIGNED);
        }
        TANDEM_FOR (i, (PIXELS - 1) * STRIDE + SIDE) {
            // Every load is from the image, so that none waits for a branch.
            const int x = patch.left + i * APART;
            const float4 value =
                LOAD4(STORED)(row + (index_t)clamp(x, 0, s.x.input - 1) * s.input_channels,
                              OUTPUT_ALIGNED ? 4 : count, OUTPUT_ALIGNED);
            const float4 padded = inside(s.y, y) && inside(s.x, x) ? value : (float4)(0.0f);
            TANDEM_FOR (p, PIXELS) {
                const int kx = i - p * STRIDE;
                if (kx >= 0 && kx < SIDE) acc[p] = TANDEM_MAD(padded, w[kx], acc[p]);
            }
        }
    }
#else
    for (int ky = 0; ky < s.y.size; ++ky) {
        const int y = patch.top + ky * s.y.dilation;
        for (int kx = 0; kx < s.x.size; ++kx, weight += s.input_channels) {
            const int x = patch.left + kx * s.x.dilation;
            if (inside(s.y, y) && inside(s.x, x)) {
                acc[0] = TANDEM_MAD(
                    LOAD4(STORED)(image + pixel_at(s, patch, y, x), count, OUTPUT_ALIGNED),
                    LOAD4(STORED)(weight, count, OUTPUT_ALIGNED), acc[0]);
            }
        }
    }
#endif
    const float4 shift = BIAS_AT(channel, count);
    TANDEM_FOR (p, PIXELS) {
        const index_t at = (line * s.x.output + first + p * APART) * s.input_channels + channel;
        const int stored = first + p * APART < s.x.output ? count : 0;
        ACTIVATE_AND_STORE(POINTER(output_t, output), acc[p] + shift + RESIDUAL_AT(at, stored), at,
                           channel, stored);
    }
}
