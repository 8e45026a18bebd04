// The first stage of a large GroupNorm. A work-item takes four channels of one part of an image's
// pixels, and leaves their means, and in a second row the sums of their squares about those.
#include "storage.h"

// `sizes` is the pixels, the channels, the pixels in a part, and the parts.
kernel void group_moments(BUFFER(input), BUFFER(moments), int4 sizes, long items) {
    const uindex_t item = get_global_id(0);
    if (item >= items) {
        return;
    }
    const index_t channels = sizes.y;
    const uindex_t quads = (channels + 3) / 4;
    const uindex_t row = item / quads;
    const int channel = item % quads * 4;
    const int first = row % sizes.w * sizes.z;
    const int pixels = min(sizes.z, sizes.x - first);
    global const stored_t* from =
        POINTER(stored_t, input) + ((row / sizes.w * sizes.x + first) * channels + channel);
#define PIXEL(i) LOAD4(STORED)(from + (i) * channels, channels - channel, ALIGNED)

    float4 rough = 0.0f;
    UNROLL_BY(8)
    for (int i = 0; i < pixels; ++i) rough += PIXEL(i);
    rough /= pixels;
    float4 rest = 0.0f;
    float4 squares = 0.0f;
    UNROLL_BY(8)
    for (int i = 0; i < pixels; ++i) {
        const float4 x = PIXEL(i) - rough;
        rest += x;
        squares = fma(x, x, squares);
    }
    const float4 shift = rest / pixels;
    const float4 excess = rest * shift;
    global float* to = POINTER(float, moments) + (2 * row * channels + channel);
    store_quad(to, rough + shift, channels - channel, ALIGNED);
    store_quad(to + channels, squares >= excess ? squares - excess : squares, channels - channel,
               ALIGNED);
}
