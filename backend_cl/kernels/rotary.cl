// Rotary position embedding. A work-item makes LANES neighbours, which is 4 if no quad straddles
// the halves of a head, and otherwise 1.
#include "storage.h"

// `sizes` is a row's width, the rotated part of it, the head's dimension and its pairs. `tables` is
// their rows and their columns.
kernel void rotary(BUFFER(input), BUFFER(cosines), BUFFER(sines), BUFFER(output), long count,
                   int4 sizes, int2 tables) {
    const index_t at = get_global_id(0) * LANES;
    if (at >= count) {
        return;
    }
    const int column = at % sizes.x;
    const int i = column % sizes.z;
    const int pairs = sizes.w;
    global const stored_t* x = POINTER(stored_t, input) + at;
    float4 y = LOAD4(STORED)(x, LANES, LANES == 4);
    if (column < sizes.y && i < 2 * pairs) {
        const bool is_first = INTERLEAVED ? i % 2 == 0 : i < pairs;
        const int apart = INTERLEAVED ? 1 : pairs;
        const index_t entry = at / sizes.x % tables.x * tables.y + (tables.y != pairs ? i
                                                                    : INTERLEAVED     ? i / 2
                                                                                      : i % pairs);
        const float4 other = LOAD4(STORED)(x + (is_first ? apart : -apart), LANES, LANES == 4);
        y = y * load_quad(POINTER(float, cosines) + entry, LANES, LANES == 4) +
            (is_first ? -other : other) *
                load_quad(POINTER(float, sines) + entry, LANES, LANES == 4);
    }
    STORE4(STORED)(POINTER(stored_t, output) + at, y, LANES, LANES == 4);
}
