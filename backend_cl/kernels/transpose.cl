// Transposes matrices through local memory, so that both the reads and the writes are contiguous.
// A work-group of ITEMS moves a tile of SIDE x SIDE WORDs. `tiles` steps from one tile to the next.
#include "hooks.h"
#include "strided.h"

// `matrix` is the source's rows and columns, then the source's and the target's row strides.
GROUP_OF(ITEMS)
kernel void transpose(HOOK_PARAMETERS BUFFER(source), BUFFER(target), STRIDED_PAIR(tiles),
                      long4 matrix) {
    FIND_HOOKS();
    local WORD tile[SIDE][SIDE + 1];
    const uindex_t group = get_group_id(0);
    const uindex_t down = tiles_extents.s0;
    const uindex_t across = tiles_extents.s1;
    const index_t rows = (index_t)matrix.x - (index_t)(group % down) * SIDE;
    const index_t columns = (index_t)matrix.y - (index_t)(group / down % across) * SIDE;
    const index2_t corner = OFFSETS_OF(tiles, group);
    global const WORD* from = POINTER(WORD, source) + corner.x;

    TANDEM_FOR (pass, SIDE * SIDE / ITEMS) {
        const int i = get_local_id(0) + pass * ITEMS;
        if (i / SIDE < rows && i % SIDE < columns) {
            tile[i / SIDE][i % SIDE] = from[i / SIDE * (index_t)matrix.z + i % SIDE];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    TANDEM_FOR (pass, SIDE * SIDE / ITEMS) {
        const int i = get_local_id(0) + pass * ITEMS;
        if (i / SIDE < columns && i % SIDE < rows) {
            const index_t at = corner.y + i / SIDE * (index_t)matrix.w + i % SIDE;
            const WORD word = tile[i % SIDE][i / SIDE];
#ifdef STORE_LANES
            store_hook(&hooks, at, finish_hook(&hooks, at, &word));
#else
            POINTER(WORD, target)[at] = word;
#endif
        }
    }
}
