// The running sums down each column, as OUT_T. The size's width counts elements.
#include "image.h"

kernel void image_integral_down(BUFFER(input), BUFFER(output), int4 size) {
    if (IS_PAST(size) || ROW > 0) {
        return;
    }
    global const ELEMENT_T* restrict from = POINTER(ELEMENT_T, input) + OFFSET_IN(size);
    global OUT_T* restrict to = POINTER(OUT_T, output) + OFFSET_IN(size);
    OUT_T sum = 0;
    UNROLL_BY(16)
    for (int y = 0; y < size.y; ++y) {
        sum += from[y * size.x];
        to[y * size.x] = sum;
    }
}
