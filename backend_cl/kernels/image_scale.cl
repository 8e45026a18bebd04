// Colour conversion, resizing, cropping or padding, normalisation and layout, into OUT_T. TAPS is
// the taps along both axes if they are few and alike, and otherwise 0.
#include "image_color.h"

// One AxisTaps is the first output, the outputs, the taps of each, and where its part of `tables`
// starts. That has the first input and then the weights for each output.
static inline global const float* taps_of(global const float* tables, int4 axis, int output) {
    return tables + axis.w + (index_t)(output - axis.x) * (1 + axis.z);
}

// `order` says whether the sums down come first, and whether the first sums are clamped.
static inline float4 resampled(Frame frame, global const float* down, global const float* across,
                               int2 taps, int2 order) {
    const int top = (int)down[0];
    const int left = (int)across[0];
    global const float* inner = 1 + (order.x ? down : across);
    global const float* outer = 1 + (order.x ? across : down);
    taps = TAPS > 0 ? (int2)(TAPS) : order.x ? taps : taps.yx;
    float4 sum = 0.0f;
    for (int j = 0; j < taps.y; ++j) {
        float4 part = 0.0f;
        for (int i = 0; i < taps.x; ++i) {
            part += converted_pixel(frame, top + (order.x ? i : j), left + (order.x ? j : i)) *
                    inner[i];
        }
        sum += (order.y ? clamp(part, 0.0f, 255.0f) : part) * outer[j];
    }
    return IS_U8 ? rint(clamp(sum, 0.0f, 255.0f)) : sum;
}

// The size's last part says whether the output is planar.
kernel void image_scale(BUFFER(input), BUFFER(tables), BUFFER(output), int4 size, int2 layout,
                        int8 yuv, int4 down, int4 across, int2 order, float fill, float4 factors,
                        float4 shifts) {
    if (IS_PAST(size)) {
        return;
    }
    float4 pixel = fill;
    if (ROW >= down.x && ROW < down.x + down.y && COLUMN >= across.x &&
        COLUMN < across.x + across.y) {
        pixel = resampled(frame_of(POINTER(ELEMENT_T, input), layout, yuv),
                          taps_of(POINTER(float, tables), down, ROW),
                          taps_of(POINTER(float, tables), across, COLUMN), (int2)(down.z, across.z),
                          order);
    }
    pixel = pixel * factors + shifts;
    const int position = ROW * size.x + COLUMN;
    global OUT_T* image = POINTER(OUT_T, output) + START_OF(size) * CHANNELS;
    TANDEM_FOR (c, CHANNELS) {
        image[size.w ? c * size.y * size.x + position : position * CHANNELS + c] =
            LEVEL(OUT_T, CHANNEL(pixel, c));
    }
}
