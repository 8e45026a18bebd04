// Pooling of channels-last images by FORMULA, divided by the count if AVERAGE is defined. A
// work-item makes LANES channels of one pixel, and LANES divides the channels. For a small square
// window the host defines its SIDE, and all of it is loaded together.
#include "formulas.h"
#include "hooks.h"
#include "packets.h"
#include "sliding.h"

// ELEMENT_T is stored, T is what it widens to, and WORDS_T holds a packet.

#ifdef SIDE
#define FOR_TAPS(i, axis) TANDEM_FOR (i, SIDE)
#else
#define FOR_TAPS(i, axis) for (int i = 0; i < (axis).size; ++i)
#define SIDE 0
#endif

kernel void pool(HOOK_PARAMETERS BUFFER(input), BUFFER(output), SLIDING(geometry),
                 int count_padding) {
    FIND_HOOKS();
    const Sliding s = SLIDING_OF(geometry);
    const uindex_t packets = geometry_x.s7;
    const index_t pixel = divide_index(get_global_id(0), packets, s.by_channels);
    if (pixel >= (index_t)s.batch * s.y.output * s.x.output) {
        return;
    }
    const Patch patch = patch_of(s, pixel);
    global const ELEMENT_T* image =
        POINTER(ELEMENT_T, input) + ((index_t)get_global_id(0) - pixel * packets) * LANES;

    T total[LANES];
    TANDEM_FOR (i, LANES) total[i] = IDENTITY;
    int count = 0;
    FOR_TAPS(ky, s.y) {
        const int y = patch.top + ky * s.y.dilation;
        FOR_TAPS(kx, s.x) {
            const int x = patch.left + kx * s.x.dilation;
            const bool there = inside(s.y, y) && inside(s.x, x);
            if (there || SIDE > 0) {
                UNPACK(ELEMENT_T, cell,
                       *(global const WORDS_T*)(image + (there ? pixel_at(s, patch, y, x) : 0)));
                TANDEM_FOR (i, LANES) {
                    total[i] = there ? FORMULA(total[i], WIDEN(STORED)(cell[i])) : total[i];
                }
            }
            count += there ||
                     (count_padding && y < s.y.input + s.y.pad_end && x < s.x.input + s.x.pad_end);
        }
    }
#ifdef AVERAGE
    TANDEM_FOR (i, LANES) total[i] /= (float)count;
#endif
#ifdef STORE_LANES
    const float4 quad = (float4)(total[0], total[1 % LANES], total[2 % LANES], total[3 % LANES]);
    STORE_OUTPUT(STORED, POINTER(stored_t, output), get_global_id(0) * LANES, quad, LANES, true);
#else
    PACK(POINTER(WORDS_T, output)[get_global_id(0)], ELEMENT_T, WORDS_T, NARROW(STORED)(total[i]))
#endif
}
