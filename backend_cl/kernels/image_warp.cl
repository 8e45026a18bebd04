#include "image.h"

// Newton's method, since a device's division may round otherwise than the CPU's.
static inline float reciprocal(float x) {
    float guess = as_float(0x7ef311c7u - as_uint(x));
    TANDEM_FOR (step, 4) guess += guess * (1 - x * guess);
    return guess;
}

static inline float in_reach(float position) {
    return position > -0x1p22f ? min(position, 0x1p22f) : -0x1p22f;
}

static inline float along(float4 row) {
    return row.x * (float)COLUMN + (row.y * (float)ROW + row.z);
}

// `form` says whether the matrix is affine, and whether pixels are interpolated.
kernel void image_warp(BUFFER(input), BUFFER(output), int4 size, int4 source, float outside,
                       float4 to_x, float4 to_y, float4 to_w, int2 form) {
    if (IS_PAST(size)) {
        return;
    }
    global const ELEMENT_T* images = POINTER(ELEMENT_T, input);
    const float scale = form.x ? 1 : reciprocal(along(to_w));
    const float2 position = (float2)(in_reach(along(to_x) * scale), in_reach(along(to_y) * scale));
    const float2 corner = form.y ? floor(position) : rint(position);
    const int x = (int)corner.x;
    const int y = (int)corner.y;
    float4 pixel = pixel_at(images, source, outside, y, x);
    const bool touches = x >= -1 && x < source.x && y >= -1 && y < source.y;
    if (form.y && (touches || source.w != BORDER_CONSTANT)) {
        const float2 share = position - corner;
        const float4 below = pixel_at(images, source, outside, y + 1, x);
        const float4 top = pixel + (pixel_at(images, source, outside, y, x + 1) - pixel) * share.x;
        const float4 bottom =
            below + (pixel_at(images, source, outside, y + 1, x + 1) - below) * share.x;
        pixel = top + (bottom - top) * share.y;
    }
    STORE_PIXEL(ELEMENT_T, POINTER(ELEMENT_T, output) + OFFSET_IN(size) * CHANNELS, pixel);
}
