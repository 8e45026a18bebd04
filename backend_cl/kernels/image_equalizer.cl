// A work-item makes one entry of one table.
#include "helpers.h"

kernel void image_equalizer(BUFFER(input), BUFFER(output), long entries) {
    const index_t entry = get_global_id(0);
    if (entry >= entries) {
        return;
    }
    const int level = entry % 256;
    global const int* counts = POINTER(int, input) + (entry - level);
    long all = 0;
    long up_to = 0;
    int darkest = 0;
    UNROLL_BY(32)
    for (int other = 255; other >= 0; --other) {
        all += counts[other];
        up_to += other <= level ? counts[other] : 0;
        darkest = counts[other] > 0 ? counts[other] : darkest;
    }
    const long rest = all - darkest;
    POINTER(uchar, output)
    [entry] = rest == 0 ? level : (max(up_to - darkest, 0L) * 510 + rest) / (rest * 2);
}
