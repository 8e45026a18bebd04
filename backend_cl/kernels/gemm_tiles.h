// What the tiled GEMM kernels in plain OpenCL C share: which tile a work-group has, and its stores.
// The host defines these, and what epilogue.h and gemm_rows.h need:
//   TILE_M, TILE_N, TILE_K   the work-group's tile
//   ITEM_M, ITEM_N           the work-item's accumulators
//   A_KIND, B_KIND           the element types, as storage.h names them
//   INTEGERS                 if the accumulators are ints. They become floats for the epilogue,
//   RAW_ACCUMULATORS         unless this is defined too
//
// With split-K, each work-group takes one range of K and stores f32 partial sums for gemm_sum.cl.
#ifndef TANDEM_GEMM_TILES_H
#define TANDEM_GEMM_TILES_H

#include "epilogue.h"
#include "gemm_rows.h"

#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)
#define ITEMS (ITEMS_M * ITEMS_N)

#ifdef INTEGERS
typedef int acc_t;
typedef int4 acc4_t;
#else
typedef float acc_t;
typedef float4 acc4_t;
#endif

typedef struct {
    uint in_batch;
    uint split;
    index_t first_row;
    index_t first_column;
    int columns;  // Those that exist.
    int k_begin;
    int k_count;
} Tile;

static inline Tile tile_of(long4 sizes, long4 strides) {
    const index_t m = GEMM_M;
    const index_t n = GEMM_N;
    const uint tiles_n = (n + TILE_N - 1) / TILE_N;
    const uint tiles_m = (m + TILE_M - 1) / TILE_M;
    const uint group = get_global_id(0) / ITEMS;  // Unlike its id, this counts a launch's offset.
    Tile tile;
    tile.in_batch = group / tiles_n / tiles_m % (uint)BATCH_COUNT;
    tile.split = group / tiles_n / tiles_m / (uint)BATCH_COUNT;
    tile.first_row = (index_t)(group / tiles_n % tiles_m) * TILE_M;
    tile.first_column = (index_t)(group % tiles_n) * TILE_N;
    tile.columns = min(n - tile.first_column, (index_t)TILE_N);
    tile.k_begin = tile.split * (int)K_PER_SPLIT;
    tile.k_count = min((int)K_PER_SPLIT, (int)GEMM_K - tile.k_begin);
    return tile;
}

// These take positions in the tile.
#define COLUMN_AT(left) \
    (tile.first_column + (left) + (index_t)tile.in_batch * (index_t)batch_step.y)
#define RESULT_AT(top, left)                                                                    \
    ((tile.first_row + (top) + (index_t)tile.in_batch * (index_t)batch_step.x) * (index_t)LDC + \
     COLUMN_AT(left))
#define COUNT_AT(top, left) (tile.first_row + (top) < (index_t)GEMM_M ? tile.columns - (left) : 0)
#define RESULTS \
    (POINTER(output_t, c) + tile.split * ((index_t)GEMM_M * (index_t)GEMM_N * BATCH_COUNT))

#ifdef RAW_ACCUMULATORS
#define STORE_SUMS(top, left, sums, shift, residual) \
    STORE4(i32)(RESULTS + RESULT_AT(top, left), sums, COUNT_AT(top, left), OUTPUT_ALIGNED)
#else
#define STORE_SUMS(top, left, sums, shift, residual)                                               \
    ACTIVATE_AND_STORE(RESULTS, convert_float4(sums) + (shift) + (residual), RESULT_AT(top, left), \
                       COLUMN_AT(left), COUNT_AT(top, left))
#endif
#define SHIFT_AT(left) BIAS_AT(COLUMN_AT(left), tile.columns - (left))
#define RESIDUAL_OF(top, left) RESIDUAL_AT(RESULT_AT(top, left), COUNT_AT(top, left))

#endif
