#include "image.h"

// `steps` is how far apart the tables of images and of channels are.
kernel void image_lookup(BUFFER(input), BUFFER(tables), BUFFER(output), int4 size, int2 steps) {
    if (IS_PAST(size)) {
        return;
    }
    global const OUT_T* tables = POINTER(OUT_T, tables) + IMAGE * steps.x;
    const index_t at = OFFSET_IN(size) * CHANNELS;
    TANDEM_FOR (c, CHANNELS) {
        POINTER(OUT_T, output)[at + c] = tables[c * steps.y + POINTER(uchar, input)[at + c]];
    }
}
