// The second stage of a GroupNorm by channels. A work-group merges what group_moments.cl found for
// one group of an image's channels, and leaves a row of means and one of factors for
// group_scale.cl.
#include "group_reduce.h"
#include "moments.h"

#define AT(i) (first + (index_t)((i) / width) * 2 * channels + (i) % width)
#define PIXELS(i) min(sizes.z, sizes.x - (int)((i) / width) * sizes.z)
#define FOR_CELLS(i) \
    UNROLL_BY(4)     \
    for (uindex_t i = ROW_LANE; i < (uindex_t)sizes.w * width; i += ITEMS)

// `sizes` is the pixels, the channels, the pixels in a part, and the parts.
GROUP_OF(GROUP)
kernel void group_statistics(BUFFER(input), BUFFER(output), int4 sizes, uint groups,
                             float epsilon) {
    local float totals[GROUP];
    local float2 pairs[GROUP];
    const index_t channels = sizes.y;
    const uint width = sizes.y / groups;
    const index_t image = OWN_ROW / groups;
    const int channel = OWN_ROW % groups * width;
    const index_t first = image * sizes.w * 2 * channels + channel;
    const float share = 1.0f / ((float)sizes.x * width);
    global const float* cells = POINTER(float, input);

    float total = 0.0f;
    FOR_CELLS(i) total += PIXELS(i) * cells[AT(i)];
    GROUP_REDUCE(float, total, SUM_OF, totals);
    const float rough = total * share;

    float2 sums = 0.0f;
    FOR_CELLS(i) {
        sums += sums_about(rough, PIXELS(i), (float2)(cells[AT(i)], cells[AT(i) + channels]));
    }
    GROUP_SUM_PAIR(sums, pairs);
    const float2 moments = moments_about(rough, sums, share);

    global float* to = POINTER(float, output) + (2 * image * channels + channel);
    for (uint i = ROW_LANE; i < width; i += ITEMS) {
        to[i] = moments.x;
        to[channels + i] = rsqrt(moments.y + epsilon);
    }
}
