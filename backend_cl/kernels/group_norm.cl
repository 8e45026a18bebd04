// A work-group finds the mean and the variance of one group of an image's channels, as norm.cl does
// for a row. It reads the pixels, and goes on to normalise them. Or, IN_PARTS, it reads the rows of
// group_moments.cl, and leaves a row of means and one of factors for group_scale.cl.
#include "epilogue.h"
#include "group_reduce.h"

#define SUM_OF(a, b) ((a) + (b))

#if IN_PARTS
#define ROW_STRIDE (2 * channels)
#define VALUE(at) POINTER(float, input)[at]
#define SQUARES(at) VALUE((at) + channels)
#define WEIGHT(i) min(sizes.z, sizes.x - (int)((i) / width) * sizes.z)
#else
#define ROW_STRIDE channels
#define VALUE(at) WIDEN(STORED)(POINTER(stored_t, input)[at])
#define SQUARES(at) 0.0f
#define WEIGHT(i) 1.0f
#endif
#define AT(i) (first + (index_t)((i) / width) * ROW_STRIDE + (i) % width)
#define FOR_ELEMENTS(i) \
    UNROLL_BY(4)        \
    for (uindex_t i = ROW_LANE; i < (uindex_t)sizes.w * width; i += ITEMS)

// `sizes` is the pixels, the channels, the pixels in a row, and the rows.
GROUP_OF(ITEMS)
kernel void group_norm(HOOK_PARAMETERS BUFFER(input), BUFFER(output), int4 sizes, uint groups, float epsilon,
                       EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    local float sums[ITEMS];
    local float2 moments[ITEMS];
    const index_t channels = sizes.y;
    const uint width = sizes.y / groups;
    const index_t image = OWN_ROW / groups;
    const int channel = OWN_ROW % groups * width;
    const index_t first = image * sizes.w * ROW_STRIDE + channel;
    const float count = (float)sizes.x * width;

    float total = 0.0f;
    FOR_ELEMENTS(i) total += WEIGHT(i) * VALUE(AT(i));
    GROUP_REDUCE(total, SUM_OF, sums);
    const float rough = total / count;

    float2 both = 0.0f;
    FOR_ELEMENTS(i) {
        const float x = VALUE(AT(i)) - rough;
        both += (float2)(WEIGHT(i) * x, fma(WEIGHT(i) * x, x, SQUARES(AT(i))));
    }
    GROUP_REDUCE(both, SUM_OF, moments);
    const float rest = both.x / count;
    const float square = both.y / count;
    const float mean = rough + rest;
    const float factor =
        1.0f / sqrt((square > rest * rest ? square - rest * rest : square) + epsilon);

#if IN_PARTS
    global float* to = POINTER(float, output) + (2 * image * channels + channel);
    for (uint i = ROW_LANE; i < width; i += ITEMS) {
        to[i] = mean;
        to[channels + i] = factor;
    }
#else
    FOR_ELEMENTS(i) {
        EPILOGUE_AND_STORE(POINTER(output_t, output), (float4)((VALUE(AT(i)) - mean) * factor),
                           AT(i), channel + i % width, 1);
    }
#endif
}
