// A work-item rotates LANES neighbours.
#include "rotary.h"

// `sizes` is a row's width, the rotated part of it, the head's dimension and its pairs. `tables` is
// their rows and their columns.
kernel void rotary(BUFFER(input), BUFFER(cosines), BUFFER(sines), BUFFER(output), long count,
                   int4 sizes, int2 tables) {
    const index_t at = get_global_id(0) * LANES;
    if (at >= count) {
        return;
    }
    const int column = at % sizes.x;
    const index_t entry = at / sizes.x % tables.x * tables.y;
    const float4 y =
        rotated(POINTER(stored_t, input) + at, column % sizes.z, column < sizes.y ? sizes.w : 0,
                POINTER(float, cosines) + entry, POINTER(float, sines) + entry, tables.y);
    STORE4(STORED)(POINTER(stored_t, output) + at, y, LANES, LANES == 4);
}
