#include "image_color.h"

kernel void image_recolor(BUFFER(input), BUFFER(output), int4 size, int2 layout, int8 yuv) {
    if (IS_PAST(size)) {
        return;
    }
    const float4 pixel =
        converted_pixel(frame_of(POINTER(ELEMENT_T, input), layout, yuv), ROW, COLUMN);
    STORE_PIXEL(ELEMENT_T, POINTER(ELEMENT_T, output) + OFFSET_IN(size) * CHANNELS, pixel);
}
