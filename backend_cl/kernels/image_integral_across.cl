// The running sums along each row of those, after a row and a column of zeros. A work-group makes
// one channel of a row, ITEMS pixels at a time.
#include "image.h"

GROUP_OF(ITEMS)
kernel void image_integral_across(BUFFER(input), BUFFER(output), int4 size) {
    local OUT_T sums[ITEMS];
    const int item = get_local_id(0);
    const index_t group = get_global_id(0) / ITEMS;
    const index_t row = group / CHANNELS;
    const int y = row % (size.y + 1);
    const index_t from = (row - row / (size.y + 1) - 1) * size.x * CHANNELS + group % CHANNELS;
    global OUT_T* to = POINTER(OUT_T, output) + row * (size.x + 1) * CHANNELS + group % CHANNELS;

    OUT_T before = 0;
    for (int first = 0; first <= size.x; first += ITEMS) {
        const int x = first + item;
        OUT_T sum =
            y > 0 && x > 0 && x <= size.x ? POINTER(OUT_T, input)[from + (x - 1) * CHANNELS] : 0;
        for (int step = 1; step < 2 * ITEMS; step *= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            sums[item] = sum;
            barrier(CLK_LOCAL_MEM_FENCE);
            sum += item >= step ? sums[item - step] : 0;
        }
        if (x <= size.x) {
            to[x * CHANNELS] = before + sum;
        }
        before += sums[ITEMS - 1];
    }
}
