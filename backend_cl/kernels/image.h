// What the image kernels share. ELEMENT_T is uchar or float, and a pixel has CHANNELS of them. A
// work-item's position is its column, its row and its image. Their arithmetic is the CPU backend's,
// step for step.
#ifndef TANDEM_IMAGE_H
#define TANDEM_IMAGE_H

#include "helpers.h"

#define COLUMN ((int)get_global_id(0))
#define ROW ((int)get_global_id(1))
#define IMAGE ((index_t)get_global_id(2))

// A size is the width, the height, the number of images and a BorderMode.
#define IS_PAST(size) (COLUMN >= (size).x || ROW >= (size).y || IMAGE >= (size).z)
#define START_OF(size) (IMAGE * (size).y * (size).x)
#define OFFSET_IN(size) (START_OF(size) + ROW * (size).x + COLUMN)

enum { BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT_101 };

// The position that stands for any along an axis, or -1 for the constant.
static inline int within(int position, int length, int border) {
    if (position >= 0 && position < length) {
        return position;
    }
    if (border != BORDER_REFLECT_101 || length == 1) {
        return border == BORDER_CONSTANT ? -1 : position < 0 ? 0 : length - 1;
    }
    const int phase = (position < 0 ? -position : position) % (2 * (length - 1));
    return phase < length ? phase : 2 * (length - 1) - phase;
}

#define as_uchar_level(x) convert_uchar_sat_rte(x)
#define as_short_level(x) convert_short_sat_rte(x)
#define as_float_level(x) (x)
#define LEVEL(type, x) JOIN(JOIN(as_, type), _level)(x)

#ifdef CHANNELS

static inline float4 load_pixel(global const ELEMENT_T* from) {
    return (float4)(from[0], CHANNELS > 1 ? from[1] : 0, CHANNELS > 2 ? from[2] : 0,
                    CHANNELS > 3 ? from[3] : 0);
}

// Any pixel of the work-item's image, or of what is outside it.
static inline float4 pixel_at(global const ELEMENT_T* images, int4 size, float outside, int y,
                              int x) {
    y = within(y, size.y, size.w);
    x = within(x, size.x, size.w);
    return (x | y) < 0 ? (float4)(outside)
                       : load_pixel(images + (START_OF(size) + y * size.x + x) * CHANNELS);
}
#endif

#define CHANNEL(pixel, c) \
    ((c) == 0 ? (pixel).x : (c) == 1 ? (pixel).y : (c) == 2 ? (pixel).z : (pixel).w)

#define STORE_PIXEL(type, to, pixel) \
    TANDEM_FOR (c, CHANNELS) (to)[c] = LEVEL(type, CHANNEL(pixel, c))

// A NaN on either side is the result.
#define LESSER(a, b) select(b, a, isless(a, b) | isnan(a))
#define GREATER(a, b) select(b, a, isgreater(a, b) | isnan(a))

#endif
