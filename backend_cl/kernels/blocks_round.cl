// Activations as they are after rounding to int8, but still as floats. A work-item has one block.
#include "blocks.h"

// `sizes` is K, the blocks in a row, and all the blocks.
kernel void blocks_round(BUFFER(input), BUFFER(output), long4 sizes) {
    const uindex_t item = get_global_id(0);
    if (item >= sizes.z) {
        return;
    }
    const index_t first = item % (uindex_t)sizes.y * BLOCK;
    const index_t at = item / (uindex_t)sizes.y * (index_t)sizes.x + first;
    const index_t count = min((index_t)sizes.x - first, (index_t)BLOCK);
    global const stored_t* x = POINTER(stored_t, input) + at;
    uint largest = 0;
    for (int i = 0; i < count; i += 8) {
        largest = largest_bits(largest, LOAD8(STORED)(x + i, count - i, ALIGNED));
    }
    const float2 factors = int8_factors(largest);
    for (int i = 0; i < count; i += 4) {
        const float4 rounded = rint(LOAD4(STORED)(x + i, count - i, ALIGNED) * factors.x);
        STORE4(STORED)(POINTER(stored_t, output) + at + i, rounded * factors.y, count - i, ALIGNED);
    }
}
