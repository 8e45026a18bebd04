// Any convolution, in either layout. A work-item makes PIXELS neighbours in a row of one channel.
// Weights are [kernel y][kernel x][input channel of the group][output channel].
#include "epilogue.h"
#include "sliding.h"

kernel void direct_convolution(HOOK_PARAMETERS BUFFER(input), BUFFER(weights), BUFFER(output),
                               SLIDING(conv), EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    const Sliding s = SLIDING_OF(conv);
    // Axis 0 of the launch is the one that is contiguous in memory.
    const index_t channel = get_global_id(CHANNELS_LAST ? 0 : 2);
    const index_t first_x = get_global_id(CHANNELS_LAST ? 1 : 0) * PIXELS;
    const index_t line = get_global_id(CHANNELS_LAST ? 2 : 1);
    if (channel >= s.output_channels || first_x >= s.x.output ||
        line >= (index_t)s.batch * s.y.output) {
        return;
    }
    const index_t image = line / s.y.output;
    const int output_y = line % s.y.output;
    const int channels = s.input_channels / s.groups;
    const index_t group = channel / (s.output_channels / s.groups);
    const index_t plane = (index_t)s.y.input * s.x.input;
    const index_t pixel_stride = CHANNELS_LAST ? s.input_channels : 1;
    const index_t channel_stride = CHANNELS_LAST ? 1 : plane;
    const index_t first_channel =
        image * plane * s.input_channels + group * channels * channel_stride;
    global const stored_t* weight = POINTER(stored_t, weights) + channel;

    float acc[PIXELS];
    TANDEM_FOR (i, PIXELS) acc[i] = 0.0f;
    for (int ky = 0; ky < s.y.size; ++ky) {
        const int y = output_y * s.y.stride - s.y.pad_start + ky * s.y.dilation;
        for (int kx = 0; kx < s.x.size; ++kx) {
            const int left = first_x * s.x.stride - s.x.pad_start + kx * s.x.dilation;
            for (int c = 0; c < channels; ++c, weight += s.output_channels) {
                const float w = WIDEN(STORED)(*weight);
                TANDEM_FOR (i, PIXELS) {
                    const int x = left + i * s.x.stride;
                    if (inside(s.y, y) && inside(s.x, x)) {
                        const index_t pixel = (index_t)y * s.x.input + x;
                        const index_t at =
                            first_channel + pixel * pixel_stride + c * channel_stride;
                        acc[i] = TANDEM_MAD(
                            INPUT_ELEMENT(&hooks, STORED, POINTER(stored_t, input), at), w, acc[i]);
                    }
                }
            }
        }
    }

    TANDEM_FOR (i, PIXELS) {
        const index_t x = first_x + i;
        const index_t at =
            CHANNELS_LAST
                ? (line * s.x.output + x) * s.output_channels + channel
                : ((image * s.output_channels + channel) * s.y.output + output_y) * s.x.output + x;
        if (x < s.x.output) {
            EPILOGUE_AND_STORE(POINTER(output_t, output), (float4)(acc[i]), at, channel, 1);
        }
    }
}
