// The inner product by wgmma, for Hopper. Four warps multiply 64 rows at once, in the background.
// The host defines SUM_NAMES ("%0,%1,...") and SUM_OPERANDS(sums).
#include "nvidia_tiles.h"

// The driver targets sm_90, which has no wgmma. These lines compile as comments, and the host then
// brings them back in the PTX and builds that for sm_90a.
#define SM90A "//@"

// The host takes this out at the same time. It spares the first build from assembling dead code.
#define LEAVE_UNLESS_REBUILT() asm volatile("exit; " SM90A)

// wgmma reads through the async proxy. This lets it see what the item has put in local memory, by
// stores or by copies that it has waited for.
#define PUBLISH_STAGE() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")

// No other code may touch the sums, or a fragment of A, between BEGIN and the AWAIT that covers it.
#define PIN(sums) FOR_BLOCKS asm volatile("" : SUM_OPERANDS(sums[block]))
#define BEGIN_PRODUCTS(sums) asm volatile(SM90A "wgmma.fence.sync.aligned;" ::: "memory")
#define COMMIT_PRODUCTS() asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(sums, pending)                                                    \
    asm volatile(SM90A "wgmma.wait_group.sync.aligned " TEXT(pending) ";" ::: "memory"); \
    if (pending == 0) PIN(sums)

#define WGMMA                                                                                     \
    "wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_N) "k" SLICE_TERMS PRODUCT_TYPES " {" SUM_NAMES \
                                                     "}, "

// Rows of 128 bytes with their swizzle, in sets of eight.
static inline ulong describe(uint address) {
    return upsample(0x40000040u, (address & 0x3ffff) >> 4 | (B_ACROSS ? 512u : 1u) << 16);
}

#if TERM_BYTES == 4

// Adds the product of the fragments `a` and a slice of B to the sums, or else replaces them.
static inline void multiply(private Sums* sums, private const uint4* a, uint b_tile, int slice,
                            bool keep) {
    FOR_BLOCKS {
        asm volatile(SM90A "{ .reg .pred keep; setp.ne.b32 keep, %[keep], 0; " WGMMA
                           "{%[x],%[y],%[z],%[w]}, %[b], keep, 1, 1; }"
                     : SUM_OPERANDS(sums[block])
                     : [x] "r"((uint)a[block].x), [y] "r"((uint)a[block].y),
                       [z] "r"((uint)a[block].z), [w] "r"((uint)a[block].w),
                       [b] "l"(describe(b_tile) + slice * 2), [keep] "r"((uint)keep));
    }
}

#else

#if TERM_BYTES == 2
#define AS_THEY_ARE ", 1, 1, 0, " TEXT(B_ACROSS)
#else
#define AS_THEY_ARE ""
#endif

// Adds the product of one slice of a stage, with A read from there too.
static inline void multiply_in_place(private Sums* sums, uint stage, int slice) {
    FOR_BLOCKS {
        asm volatile(SM90A WGMMA "%[a], %[b], 1" AS_THEY_ARE ";"
                     : SUM_OPERANDS(sums[block])
                     : [a] "l"(describe(stage + BLOCK_ROW(block) / 64 * 64 * 128) + slice * 2),
                       [b] "l"(describe(stage + A_BYTES) + slice * (B_ACROSS ? 128 : 2)));
    }
}

#endif
