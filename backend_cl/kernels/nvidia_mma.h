// The inner product by mma.sync, for sm_80 and later. nvidia_wgmma.h has the contracts.
#include "nvidia_tiles.h"

#define LEAVE_UNLESS_REBUILT()
#define PUBLISH_STAGE()
#define BEGIN_MMA(acc)
#define COMMIT_MMA()
#define AWAIT_MMA(acc, pending)

static inline void multiply(private Accumulators* acc, private const uint4* a, uint b_tile,
                            int slice, bool keep) {
    const uint lane = get_local_id(0) % 32;
    UNROLL
    for (int column = 0; column < TILE_N; column += 16) {
        const uint4 b = B_N_MAJOR
                            ? load_matrices_transposed(
                                  b_tile + chunk_at(column / 64 * 64 + slice * 16 + lane % 16,
                                                    column % 64 / 8 + lane / 16))
                            : load_matrices(b_tile + chunk_at(column + lane % 8 + lane / 16 * 8,
                                                              2 * slice + lane / 8 % 2));
        TANDEM_FOR (block, BLOCKS) {
            acc_t* own = acc[block] + column / 2;
            TANDEM_FOR (i, 8) own[i] = keep ? own[i] : 0;
            MMA("m16n8k" MMA_K ".row.col" MMA_TYPES "." ACC_TYPE, ACC_OPERAND, own, a[block], b.x,
                b.y);
            MMA("m16n8k" MMA_K ".row.col" MMA_TYPES "." ACC_TYPE, ACC_OPERAND, own + 4, a[block],
                b.z, b.w);
        }
    }
}

static inline void multiply_in_place(private Accumulators* acc, uint stage, int slice) {
    uint4 a[BLOCKS];
    TANDEM_FOR (block, BLOCKS) a[block] = fragment_of(stage, block, slice);
    multiply(acc, a, stage + A_BYTES, slice, true);
}
