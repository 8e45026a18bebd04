// Depthwise convolution of channels-last images. An item makes four channels of one pixel.
// Weights are [kernel y][kernel x][channel].
#include "epilogue.h"
#include "sliding.h"

kernel void depthwise(BUFFER(input), BUFFER(weights), BUFFER(output), SLIDING(conv),
                      EPILOGUE_PARAMETERS) {
    const Sliding s = SLIDING_OF(conv);
    const uindex_t quads = (s.input_channels + 3) / 4;
    const index_t pixel = (uindex_t)get_global_id(0) / quads;
    const int channel = (uindex_t)get_global_id(0) % quads * 4;
    if (pixel >= (index_t)s.batch * s.y.output * s.x.output) {
        return;
    }
    const Patch patch = patch_of(s, pixel);
    const int count = s.input_channels - channel;
    global const stored_t* image = POINTER(stored_t, input) + channel;
    global const stored_t* weight = POINTER(stored_t, weights) + channel;

    float4 sum = 0.0f;
    for (int ky = 0; ky < s.y.size; ++ky) {
        const int y = patch.top + ky * s.y.dilation;
        for (int kx = 0; kx < s.x.size; ++kx, weight += s.input_channels) {
            const int x = patch.left + kx * s.x.dilation;
            if (inside(s.y, y) && inside(s.x, x)) {
                sum = fma(LOAD4(STORED)(image + pixel_at(s, patch, y, x), count, OUTPUT_ALIGNED),
                          LOAD4(STORED)(weight, count, OUTPUT_ALIGNED), sum);
            }
        }
    }
    FINISH_QUAD(POINTER(output_t, output), sum, pixel * s.input_channels + channel, channel, count);
}
