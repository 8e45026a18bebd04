// ArgBest. ITEMS work-items share each window, in a work-group of GROUP.
#include "helpers.h"
#include "sort_key.h"

// A key and a position. The lower key wins, and then the lower position.
static inline ulong2 better(ulong2 a, ulong2 b) {
    return b.x < a.x || (b.x == a.x && b.y < a.y) ? b : a;
}

// `sizes` is the axis's length, the elements within it, its windows, and all the outputs. `window`
// is the taps, the start, the stride and the dilation.
GROUP_OF(GROUP)
kernel void best(BUFFER(values), BUFFER(output), long4 sizes, long4 window, ulong4 form) {
    local ulong2 scratch[ITEMS > 1 ? GROUP : 1];
    const int item = get_local_id(0);
    const int lane = item % ITEMS;
    const index_t own = get_global_id(0) / ITEMS;
    const uindex_t at = min(own, (index_t)sizes.w - 1);
    const uindex_t inner = sizes.y;
    const uindex_t row = at / inner;
    global const WORD* line =
        POINTER(WORD, values) + row / (uindex_t)sizes.z * (index_t)sizes.x * inner + at % inner;
    const long first = window.y + row % (uindex_t)sizes.z * window.z;
    const long end = min(first + window.x * window.w, sizes.x);

    ulong2 found = ULONG_MAX;
    UNROLL_BY(4)
    for (long position = first + lane * window.w; position < end; position += ITEMS * window.w) {
        const ulong bits = line[(index_t)max(position, 0L) * inner];
        const bool is_nan = form.y != 0 && (bits & ~form.x) > form.y;
        const ulong key = is_nan ? 0 : key_of(bits, form);
        if (position >= 0) found = better(found, (ulong2)(key, position));
    }
#if ITEMS > 1
    for (int span = ITEMS / 2; span > 0; span /= 2) {
        if (lane >= span && lane < 2 * span) scratch[item] = found;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < span) found = better(found, scratch[item + span]);
    }
#endif
    if (lane == 0 && own < sizes.w) {
        POINTER(long, output)[own] = found.y == ULONG_MAX ? 0 : found.y;
    }
}
