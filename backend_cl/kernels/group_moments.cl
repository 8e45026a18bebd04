// The first stage of a GroupNorm by channels. A work-item takes four channels of one part of an
// image's pixels, and leaves their means, and in a second row their variances.
#include "storage.h"

#define RUN 8  // The pixels that it holds at once.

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
    const int count = ALIGNED ? 4 : channels - channel;
    const int first = row % sizes.w * sizes.z;
    const int pixels = min(sizes.z, sizes.x - first);
    global const stored_t* from =
        POINTER(stored_t, input) + ((row / sizes.w * sizes.x + first) * channels + channel);

    // The sums are about the first run's mean, which is within a few deviations of the part's.
    float4 rough = 0.0f;
    float4 rest = 0.0f;
    float4 squares = 0.0f;
    for (int start = 0; start < pixels; start += RUN) {
        float4 held[RUN];
        TANDEM_FOR (i, RUN) {
            held[i] = LOAD4(STORED)(from + min(start + i, pixels - 1) * channels, count, ALIGNED);
        }
        if (start == 0) {
            TANDEM_FOR (i, RUN) rough += held[i] * (1.0f / RUN);
        }
        TANDEM_FOR (i, RUN) {
            if (start + i < pixels) {
                const float4 x = held[i] - rough;
                rest += x;
                squares = TANDEM_MAD(x, x, squares);
            }
        }
    }
    const float share = 1.0f / pixels;
    rest *= share;
    squares *= share;
    global float* to = POINTER(float, moments) + (2 * row * channels + channel);
    store_quad(to, rough + rest, count, ALIGNED);
    store_quad(to + channels, squares >= rest * rest ? squares - rest * rest : squares, count,
               ALIGNED);
}
