// The tiles of nvidia_gemm.cl in local memory, and how they get there.
//
// A stage holds one STEP of terms: TILE_M rows of A, and then TILE_N rows for the columns of B,
// twice if it is SPLIT. A row is 128 bytes, in eight chunks whose order is swizzled by the row's
// number. With B_ACROSS, a row of B is instead 64 columns of one term, and 64 terms make a block.
#ifndef TANDEM_NVIDIA_TILES_H
#define TANDEM_NVIDIA_TILES_H

#include "gemm_rows.h"
#include "nvidia_ptx.h"

#define a_t TYPE(A_KIND)
#define b_t TYPE(B_KIND)

#define ITEMS (32 * WARPS)
#define RUN (16 / TERM_BYTES)  // The terms in a chunk.
#define STEP (8 * RUN)
#define A_BYTES (TILE_M * 128)
#define B_BYTES (TILE_N * 128)
#define STAGE_BYTES (A_BYTES + (SPLIT ? 2 : 1) * B_BYTES)

// An item loads the same chunk of every PASS-th row.
#define PASS (ITEMS / 8)
#define A_PASSES (TILE_M / PASS)

// A warp's sums are BLOCKS blocks of 16 rows, which are dealt out to the warps in turn.
#define BLOCKS (TILE_M / 16 / WARPS)
#define SUMS (TILE_N / 2)
#define FOR_BLOCKS UNROLL for (int block = 0; block < BLOCKS; ++block)
#define BLOCK_ROW(block) (((block) * WARPS + (int)get_local_id(0) / 32) * 16)

#if TERM_BYTES == 1
typedef int sum_t;
typedef int4 sum4_t;
#define SUM_OPERAND "+r"
#define SUM_TYPE "s32"
#define SLICE_TERMS "32"
#else
typedef float sum_t;
typedef float4 sum4_t;
#define SUM_OPERAND "+f"
#define SUM_TYPE "f32"
#if TERM_BYTES == 2
#define SLICE_TERMS "16"
#else
#define SLICE_TERMS "8"
#endif
#endif
#define PRODUCT_TYPES "." SUM_TYPE "." PTX_TYPE(A_KIND) "." PTX_TYPE(B_KIND)
typedef sum_t Sums[SUMS];

static inline uint chunk_at(uint row, uint chunk) { return row * 128 + ((chunk ^ row) & 7) * 16; }

// A block's part of one slice of A, as the instructions take it. A step is four slices.
static inline uint4 fragment_of(uint stage, int block, int slice) {
    const uint lane = get_local_id(0) % 32;
    return load_matrices(stage + chunk_at(BLOCK_ROW(block) + lane % 16, 2 * slice + lane / 16));
}

typedef struct {
    global const a_t* a;
    AShape shape;
    ARow rows[A_PASSES];
    Tap tap;
    uint padding;  // A word of what stands for zero in A.

    global const b_t* b;  // This item's first chunk.
    index_t b_stride;
    int low_parts;  // From B's high parts.
    int columns;    // How many of the tile's exist.

    int remaining;  // Terms, from the next step's first.
} Loader;

// One chunk of each row, an element at a time.
static inline void gather_a(uint to, private const Loader* loader, int remaining) {
    uint words[A_PASSES][4] = {{0}};
    Tap tap = loader->tap;
    UNROLL for (int i = 0; i < RUN; ++i, tap = advance(loader->shape, tap, 1)) {
        UNROLL for (int pass = 0; pass < A_PASSES; ++pass) {
            const ARow row = loader->rows[pass];
            const TERM_WORD term = (i < remaining) & present(loader->shape, row, tap) ? ((global const TERM_WORD*)loader->a)[locate(loader->shape, row, tap)] : loader->padding;
            words[pass][i * TERM_BYTES / 4] |= (uint)term << (i * TERM_BYTES % 4 * 8);
        }
    }
    UNROLL for (int pass = 0; pass < A_PASSES; ++pass) {
        store_local(to + pass * PASS * 128, (uint4)(words[pass][0], words[pass][1], words[pass][2], words[pass][3]));
    }
}

static inline void copy_a(uint to, private const Loader* loader, int remaining) {
    UNROLL for (int pass = 0; pass < A_PASSES; ++pass, to += PASS * 128) {
        const ARow row = loader->rows[pass];
        const bool in_image = present(loader->shape, row, loader->tap);
        if (TERM_BYTES == 1 && !in_image) {
            store_local(to, (uint4)(loader->padding));
        } else {
            start_copy(to, loader->a + locate(loader->shape, row, loader->tap), in_image & (remaining > 0));
        }
    }
}

static inline void copy_b(uint to, private const Loader* loader, int remaining) {
    const int first = get_local_id(0) / 8;
    UNROLL for (int row = 0; row < TILE_N; row += PASS, to += PASS * 128) {
        if (TILE_N % PASS != 0 && first + row >= TILE_N) {
            break;
        }
        if (B_ACROSS) {
            const int column = row / 64 * 64 + get_local_id(0) % 8 * 8;
            start_copy(to, loader->b + (row % 64 * loader->b_stride + row / 64 * 64), (first + row % 64 < loader->remaining) & (column < loader->columns));
        } else {
            const bool there = (first + row < loader->columns) & (remaining > 0);
            start_copy(to, loader->b + row * loader->b_stride, there);
            if (SPLIT) start_copy(to + B_BYTES, loader->b + row * loader->b_stride + loader->low_parts, there);
        }
    }
}

// Starts to load the next step, if there is one. Terms past the end are zeros in B.
static inline void load_step(uint stage, private Loader* loader) {
    if (loader->remaining > 0) {
        const uint to = stage + chunk_at(get_local_id(0) / 8, get_local_id(0));
        const int remaining = loader->remaining - get_local_id(0) % 8 * RUN;
        copy_b(to + A_BYTES, loader, remaining);
        if (A_ALIGNED) {
            copy_a(to, loader, remaining);
        } else {
            gather_a(to, loader, remaining);
        }
        loader->remaining -= STEP;
        loader->b += B_ACROSS ? STEP * loader->b_stride : STEP;
        if (A_ALIGNED || loader->remaining > 0) loader->tap = advance(loader->shape, loader->tap, STEP);
    }
    COMMIT_COPIES();
}

#endif
