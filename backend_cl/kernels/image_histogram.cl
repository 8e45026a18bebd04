// Each work-group counts a share of an image, into [images, groups, channels, bins].
#include "image.h"

GROUP_OF(ITEMS)
kernel void image_histogram(BUFFER(input), BUFFER(edges), BUFFER(output), int pixels, int groups,
                            int bins, float factor) {
    local int counts[CHANNELS * MOST_BINS];
    const int item = get_local_id(0);
    const index_t group = get_global_id(0) / ITEMS;
    global const float* edges = POINTER(float, edges);
    global const ELEMENT_T* image = POINTER(ELEMENT_T, input) + group / groups * pixels * CHANNELS;
    for (int i = item; i < CHANNELS * bins; i += ITEMS) {
        counts[i] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const float low = edges[0];
    const float high = edges[bins];
    for (int at = group % groups * ITEMS + item; at < pixels; at += groups * ITEMS) {
        TANDEM_FOR (c, CHANNELS) {
            const float value = image[at * CHANNELS + c];
            if (value >= low && value < high) {
                int bin = min((int)((value - low) * factor), bins - 1);
                while (value < edges[bin]) --bin;
                while (value >= edges[bin + 1]) ++bin;
                atomic_inc(counts + c * bins + bin);
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int i = item; i < CHANNELS * bins; i += ITEMS) {
        POINTER(int, output)[group * CHANNELS * bins + i] = counts[i];
    }
}
