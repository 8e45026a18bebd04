// The inner product by wgmma, for Hopper. Four warps multiply 64 rows at once, in the background.
// The host defines ACC_NAMES ("%0,%1,...") and ACC_OPERANDS(acc).
#include "nvidia_tiles.h"

// The driver targets sm_90, which has no wgmma. These lines compile as comments, and the host then
// brings them back in the PTX and builds that for sm_90a.
#define SM90A "//@"

// The host takes this out at the same time. It spares the first build from assembling dead code.
#define LEAVE_UNLESS_REBUILT() asm volatile("exit; " SM90A)

// wgmma reads through the async proxy. This lets it see what the work-item has put in local memory,
// by stores or by copies that it has waited for.
#define PUBLISH_STAGE() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")

// No other code may touch the accumulators, or a fragment of A, between BEGIN and the AWAIT that
// covers it.
#define PIN(acc) \
    TANDEM_FOR (block, BLOCKS) asm volatile("" : ACC_OPERANDS(acc[block]))
#define BEGIN_MMA(acc) asm volatile(SM90A "wgmma.fence.sync.aligned;" ::: "memory")
#define COMMIT_MMA() asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_MMA(acc, pending)                                                          \
    asm volatile(SM90A "wgmma.wait_group.sync.aligned " TEXT(pending) ";" ::: "memory"); \
    if (pending == 0) PIN(acc)

#define WGMMA \
    "wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_N) "k" MMA_K MMA_TYPES " {" ACC_NAMES "}, "

// The matrix descriptor: rows of 128 bytes with their swizzle, in sets of eight.
static inline ulong descriptor_of(uint address) {
    return upsample(0x40000040u, (address & 0x3ffff) >> 4 | (B_N_MAJOR ? 512u : 1u) << 16);
}

#if ELEMENT_BYTES == 4

// Adds the product of the fragments `a` and a slice of B to the accumulators, or else replaces
// them.
static inline void multiply(private Accumulators* acc, private const uint4* a, uint b_tile,
                            int slice, bool keep) {
    TANDEM_FOR (block, BLOCKS) {
        asm volatile(SM90A "{ .reg .pred keep; setp.ne.b32 keep, %[keep], 0; " WGMMA
                           "{%[x],%[y],%[z],%[w]}, %[b], keep, 1, 1; }"
                     : ACC_OPERANDS(acc[block])
                     : [x] "r"((uint)a[block].x), [y] "r"((uint)a[block].y),
                       [z] "r"((uint)a[block].z), [w] "r"((uint)a[block].w),
                       [b] "l"(descriptor_of(b_tile) + slice * 2), [keep] "r"((uint)keep));
    }
}

#else

#if ELEMENT_BYTES == 2
#define AS_THEY_ARE ", 1, 1, 0, " TEXT(B_N_MAJOR)
#else
#define AS_THEY_ARE ""
#endif

// Adds the product of one slice of a stage, with A read from there too.
static inline void multiply_in_place(private Accumulators* acc, uint stage, int slice) {
    TANDEM_FOR (block, BLOCKS) {
        asm volatile(SM90A WGMMA "%[a], %[b], 1" AS_THEY_ARE ";"
                     : ACC_OPERANDS(acc[block])
                     : [a] "l"(descriptor_of(stage + BLOCK_ROW(block) / 64 * 64 * 128) + slice * 2),
                       [b] "l"(descriptor_of(stage + A_BYTES) + slice * (B_N_MAJOR ? 128 : 2)));
    }
}

#endif
