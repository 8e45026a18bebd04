// The last stage of a GroupNorm by channels. A work-item normalises four channels of one pixel.
#include "division.h"
#include "epilogue.h"

// `sizes` starts with the pixels and the channels. `by` has the reciprocals of a pixel's quads, and
// of the pixels.
kernel void group_scale(HOOK_PARAMETERS BUFFER(input), BUFFER(statistics), BUFFER(output),
                        int4 sizes, int8 by, long items, EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    const uindex_t item = get_global_id(0);
    if (item >= items) {
        return;
    }
    const index_t channels = sizes.y;
    const uindex_t quads = (channels + 3) / 4;
    const uindex_t pixel = divide_index(item, quads, by.s01);
    const int channel = (item - pixel * quads) * 4;
    const int count = channels - channel;
    const index_t at = pixel * channels + channel;
    global const float* means = POINTER(float, statistics) +
                                (divide_index(pixel, sizes.x, by.s23) * 2 * channels + channel);
    const float4 x = LOAD4(STORED)(POINTER(stored_t, input) + at, count, OUTPUT_ALIGNED);
    const float4 y = (x - load_quad(means, count, OUTPUT_ALIGNED)) *
                     load_quad(means + channels, count, OUTPUT_ALIGNED);
    EPILOGUE_AND_STORE(POINTER(output_t, output), y, at, channel, count);
}
