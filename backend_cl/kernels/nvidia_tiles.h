// The tiles of nvidia_gemm.cl in local memory, and how they get there.
//
// A stage holds TILE_K of K: TILE_M rows of A, and then TILE_N rows for the columns of B, twice for
// TF32X3. A row is 128 bytes, in eight chunks whose order is swizzled by the row's number. With
// B_N_MAJOR, a row of B is instead 64 columns of one k, and 64 of those make a block.
#ifndef TANDEM_NVIDIA_TILES_H
#define TANDEM_NVIDIA_TILES_H

#include "gemm_rows.h"
#include "hooks.h"
#include "nvidia_ptx.h"

#define a_t TYPE(A_KIND)
#define b_t TYPE(B_KIND)

#define ITEMS (32 * WARPS)
#define CHUNK (16 / ELEMENT_BYTES)  // The elements in a chunk.
#define TILE_K (8 * CHUNK)
#define A_BYTES (TILE_M * 128)
#define B_BYTES (TILE_N * 128)
#define STAGE_BYTES (A_BYTES + (TF32X3 ? 2 : 1) * B_BYTES)

// A work-item loads the same chunk of every PASS-th row.
#define PASS (ITEMS / 8)
#define A_PASSES (TILE_M / PASS)

// A warp's accumulators are BLOCKS blocks of 16 rows, which are dealt out to the warps in turn.
#define BLOCKS (TILE_M / 16 / WARPS)
#define ACCS (TILE_N / 2)
#define BLOCK_ROW(block) (((block) * WARPS + (int)get_local_id(0) / 32) * 16)

#if ELEMENT_BYTES == 1
typedef int acc_t;
typedef int4 acc4_t;
#define ACC_OPERAND "+r"
#define ACC_TYPE "s32"
#define MMA_K "32"
#else
typedef float acc_t;
typedef float4 acc4_t;
#define ACC_OPERAND "+f"
#define ACC_TYPE "f32"
#if ELEMENT_BYTES == 2
#define MMA_K "16"
#else
#define MMA_K "8"
#endif
#endif
#define MMA_TYPES "." ACC_TYPE "." PTX_TYPE(A_KIND) "." PTX_TYPE(B_KIND)
typedef acc_t Accumulators[ACCS];

static inline uint chunk_at(uint row, uint chunk) { return row * 128 + ((chunk ^ row) & 7) * 16; }

// A block's fragment of A for one instruction. A stage has four such slices along K.
static inline uint4 fragment_of(uint stage, int block, int slice) {
    const uint lane = get_local_id(0) % 32;
    return load_matrices(stage + chunk_at(BLOCK_ROW(block) + lane % 16, 2 * slice + lane / 16));
}

typedef struct {
    global const a_t* a;
    AShape shape;
    Hooks hooks;
    ARow rows[A_PASSES];
    Tap tap;
    uint padding;  // A word of what stands for zero in A.

    global const b_t* b;  // This work-item's first chunk.
    index_t ldb;
    int low_parts;  // From B's high parts.
    int columns;    // How many of the tile's exist.

    int remaining;  // Of K, from the next step's first.
} Loader;

// One chunk of each row, an element at a time.
static inline void gather_a(uint to, private const Loader* loader, int remaining) {
    uint words[A_PASSES][4] = {{0}};
    Tap tap = loader->tap;
    UNROLL
    for (int i = 0; i < CHUNK; ++i, tap = leap(loader->shape, tap, 1)) {
        TANDEM_FOR (pass, A_PASSES) {
            const ARow row = loader->rows[pass];
            const ELEMENT_WORD element =
                (i < remaining) & present(loader->shape, row, tap)
                    ? ((global const ELEMENT_WORD*)loader->a)[locate(loader->shape, row, tap)]
                    : loader->padding;
            words[pass][i * ELEMENT_BYTES / 4] |= (uint)element << (i * ELEMENT_BYTES % 4 * 8);
        }
    }
    TANDEM_FOR (pass, A_PASSES) {
        store_local(to + pass * PASS * 128,
                    (uint4)(words[pass][0], words[pass][1], words[pass][2], words[pass][3]));
    }
}

#ifdef LOAD_LANES

static inline void copy_a(uint to, private const Loader* loader, int remaining) {
    uint4 chunks[A_PASSES];
    TANDEM_FOR (pass, A_PASSES) {
        const index_t at = locate(loader->shape, loader->rows[pass], loader->tap);
        const HookInput x = load_hook(&loader->hooks, remaining > 0 ? at : 0, true);
#if ELEMENT_BYTES == 4
        chunks[pass] = as_uint4((float4)(x.lanes[0], x.lanes[1], x.lanes[2], x.lanes[3]));
#else
        const HookInput y = load_hook(&loader->hooks, remaining > 4 ? at + 4 : 0, true);
        chunks[pass] = (uint4)(upsample(x.lanes[1], x.lanes[0]), upsample(x.lanes[3], x.lanes[2]),
                               upsample(y.lanes[1], y.lanes[0]), upsample(y.lanes[3], y.lanes[2]));
#endif
    }
    const int4 there = (int4)(0, 0, CHUNK - 4, CHUNK - 4) < remaining;
    TANDEM_FOR (pass, A_PASSES) store_local(to + pass * PASS * 128, chunks[pass] & as_uint4(there));
}

#elif A_PIECE >= 4

// One chunk of each row, in aligned pieces of A_PIECE bytes. Padding that is not zeros is stored
// last, since a store between two copies holds up the second.
static inline void copy_a(uint to, private const Loader* loader, int remaining) {
    bool is_padding[16 / A_PIECE][A_PASSES];
    Tap tap = loader->tap;
#define PLACE(piece, pass) (to + (pass) * PASS * 128 + (piece) * A_PIECE)
    TANDEM_FOR (piece, 16 / A_PIECE) {
        if (piece > 0) tap = leap(loader->shape, tap, A_PIECE / ELEMENT_BYTES);
        TANDEM_FOR (pass, A_PASSES) {
            const bool in_image = present(loader->shape, loader->rows[pass], tap);
            const bool there = in_image & (remaining > piece * A_PIECE / ELEMENT_BYTES);
            global const a_t* from = loader->a + locate(loader->shape, loader->rows[pass], tap);
#if ELEMENT_BYTES == 1
            // Past the end of K, B's zeros cancel whatever A has.
            COPY_IF(A_PIECE, PLACE(piece, pass), from, there);
#else
            START_COPY(A_PIECE, PLACE(piece, pass), from, there);
#endif
            is_padding[piece][pass] = !in_image;
        }
    }
    TANDEM_FOR (piece, ELEMENT_BYTES == 1 ? 16 / A_PIECE : 0) {
        TANDEM_FOR (pass, A_PASSES) {
            if (is_padding[piece][pass]) fill_local(PLACE(piece, pass), loader->padding, A_PIECE);
        }
    }
}

#else
#define copy_a gather_a
#endif

static inline void copy_b(uint to, private const Loader* loader, int remaining) {
    const int first = get_local_id(0) / 8;
    UNROLL
    for (int row = 0; row < TILE_N; row += PASS, to += PASS * 128) {
        if (TILE_N % PASS != 0 && first + row >= TILE_N) {
            break;
        }
        if (B_N_MAJOR) {
            const int column = row / 64 * 64 + get_local_id(0) % 8 * 8;
            start_copy(to, loader->b + (row % 64 * loader->ldb + row / 64 * 64),
                       (first + row % 64 < loader->remaining) & (column < loader->columns));
        } else {
            const bool there = (first + row < loader->columns) & (remaining > 0);
            start_copy(to, loader->b + row * loader->ldb, there);
            if (TF32X3) {
                start_copy(to + B_BYTES, loader->b + row * loader->ldb + loader->low_parts, there);
            }
        }
    }
}

// Starts to load the next step, if there is one. Past the end of K, B is zeros.
static inline void load_step(uint stage, private Loader* loader) {
    if (loader->remaining > 0) {
        const uint to = stage + chunk_at(get_local_id(0) / 8, get_local_id(0));
        const int remaining = loader->remaining - get_local_id(0) % 8 * CHUNK;
        copy_b(to + A_BYTES, loader, remaining);
        copy_a(to, loader, remaining);
        loader->remaining -= TILE_K;
        loader->b += B_N_MAJOR ? TILE_K * loader->ldb : TILE_K;
        if (A_PIECE == 16 || loader->remaining > 0) {
            loader->tap = leap(loader->shape, loader->tap, TILE_K);
        }
    }
    COMMIT_COPIES();
}

#endif
