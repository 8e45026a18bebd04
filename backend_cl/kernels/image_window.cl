// Combines the pixels of any window into OUT_T, as COMBINE says. A separable filter is two of
// these.
#include "image.h"

enum { WEIGHTED, SKIPPING_ZEROS, FIXED_DOWN, FIXED_ACROSS, LEAST, GREATEST };

#define as_ushort_level(x) ((ushort)(x))

// `window` is its width and height. Fixed weights are whole numbers, and no sum of theirs passes
// 2^16.
kernel void image_window(BUFFER(input), BUFFER(weights), BUFFER(output), int4 size, float outside,
                         int2 window, int bias) {
    if (IS_PAST(size)) {
        return;
    }
    float4 result = COMBINE == LEAST ? INFINITY : COMBINE == GREATEST ? -INFINITY : 0.0f;
    uint4 whole = (uint)bias;
    for (int y = 0; y < window.y; ++y) {
        for (int x = 0; x < window.x; ++x) {
            const float weight = COMBINE < LEAST ? POINTER(float, weights)[y * window.x + x] : 1;
            if (COMBINE == SKIPPING_ZEROS && weight == 0) {
                continue;
            }
            const float4 pixel = pixel_at(POINTER(ELEMENT_T, input), size, outside,
                                          ROW + y - window.y / 2, COLUMN + x - window.x / 2);
            if (COMBINE == FIXED_ACROSS) {
                whole += convert_uint4(pixel) * (uint)weight >> 16;
            } else {
                result = COMBINE == LEAST      ? LESSER(result, pixel)
                         : COMBINE == GREATEST ? GREATER(result, pixel)
                                               : result + pixel * weight;
            }
        }
    }
    result = COMBINE == FIXED_ACROSS ? convert_float4(whole >> 8) : result;
    STORE_PIXEL(OUT_T, POINTER(OUT_T, output) + OFFSET_IN(size) * CHANNELS, result);
}
