// Pooling of channels-last images by FORMULA, divided by the count if AVERAGE is defined. A
// work-item makes LANES channels of one pixel, and LANES divides the channels.
#include "formulas.h"
#include "hooks.h"
#include "sliding.h"

// ELEMENT_T is stored, and T is what it widens to.

typedef struct __attribute__((aligned(LANES * sizeof(ELEMENT_T)))) {
    ELEMENT_T lanes[LANES];
} Packet;

kernel void pool(HOOK_PARAMETERS BUFFER(input), BUFFER(output), SLIDING(geometry), int count_padding) {
    FIND_HOOKS();
    const Sliding s = SLIDING_OF(geometry);
    const uindex_t packets = s.input_channels / LANES;
    const index_t pixel = (uindex_t)get_global_id(0) / packets;
    if (pixel >= (index_t)s.batch * s.y.output * s.x.output) {
        return;
    }
    const Patch patch = patch_of(s, pixel);
    global const ELEMENT_T* image =
        POINTER(ELEMENT_T, input) + (uindex_t)get_global_id(0) % packets * LANES;

    T total[LANES];
    TANDEM_FOR (i, LANES) total[i] = IDENTITY;
    int count = 0;
    for (int ky = 0; ky < s.y.size; ++ky) {
        const int y = patch.top + ky * s.y.dilation;
        for (int kx = 0; kx < s.x.size; ++kx) {
            const int x = patch.left + kx * s.x.dilation;
            if (inside(s.y, y) && inside(s.x, x)) {
                const Packet cell = *(global const Packet*)(image + pixel_at(s, patch, y, x));
                TANDEM_FOR (i, LANES) {
                    total[i] = FORMULA(total[i], WIDEN(STORED)(cell.lanes[i]));
                }
                ++count;
            } else if (count_padding && y < s.y.input + s.y.pad_end &&
                       x < s.x.input + s.x.pad_end) {
                ++count;
            }
        }
    }
#ifdef AVERAGE
    TANDEM_FOR (i, LANES) total[i] /= (float)count;
#endif
#ifdef STORE_LANES
    const float4 quad = (float4)(total[0], total[1 % LANES], total[2 % LANES], total[3 % LANES]);
    STORE_OUTPUT(STORED, POINTER(stored_t, output), get_global_id(0) * LANES, quad, LANES, true);
#else
    Packet result;
    TANDEM_FOR (i, LANES) result.lanes[i] = NARROW(STORED)(total[i]);
    POINTER(Packet, output)[get_global_id(0)] = result;
#endif
}
