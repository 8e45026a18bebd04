// The portable GEMM: C = epilogue(A B), in plain OpenCL C.
//
//                                  TILE_N
//                           +------------------+
//                    TILE_K |    slice of B    |     Slices along K are double-buffered in local
//                           +------------------+     memory. The next one is loaded into registers
//             TILE_K                                 while this one is multiplied.
//           +-------+       +------------------+
//           |       |       | ##       ##      |     A work-group owns this tile of C. A work-item
//    TILE_M | slice |       |                  |     has ITEM_M x ITEM_N accumulators, in blocks of
//           | of A  |       | ##       ##      |     4 x 4 (##) that are spread over the tile.
//           |       |       |                  |
//           +-------+       +------------------+     What is past an edge is computed, not stored.
//
// The host defines these, and what gemm_tiles.h and gemm_slices.h need. ITEM_M and ITEM_N are
// multiples of 4.
//   A_ALIGNED, B_ALIGNED     whether rows are whole, aligned quads (vectors of four)
//   B_TRANSPOSED             whether B is [n][k]
#include "gemm_tiles.h"

// Work-items that run together own a compact block, so that they read few distinct addresses.
#define CLUSTER_M (ITEMS_M < 4 ? ITEMS_M : 4)
#define CLUSTER_N (ITEMS_N < 8 ? ITEMS_N : 8)

// A slice is loaded as quads, along K where that is contiguous, and dealt out to the
// work-items in turn. If there are more work-items than quads, some load the same one and store
// nothing.
#define QUADS_K (TILE_K / 4)
#define QUADS_N (TILE_N / 4)
#define A_QUADS ((TILE_M * QUADS_K + ITEMS - 1) / ITEMS)
#define B_QUADS ((TILE_N * QUADS_K + ITEMS - 1) / ITEMS)
#define QUAD(q, side) ((item + (q) * ITEMS) % (side * QUADS_K))
#define OWNS_QUAD(q, side) (side * QUADS_K % ITEMS == 0 || item + (q) * ITEMS < side * QUADS_K)
#define ROW_OF_QUAD(q) \
    min(tile.first_row + (index_t)(QUAD(q, TILE_M) / QUADS_K), (index_t)GEMM_M - 1)

#include "gemm_slices.h"

// A work-item reads A_QUADS quads: the same four k of several rows.
typedef struct {
    AShape shape;
    ARow rows[A_QUADS];
    Tap tap;
    int zero;
private
    const Hooks* hooks;
} ALoader;

// Up to four elements from a tap on. Integers lose their zero point, and padding is 0. With
// DOT_PRODUCTS they keep it, and padding is that.
static inline acc4_t load_elements(private const ALoader* loader, global const TYPE(A_KIND) * a,
                                   int q, Tap tap, int count) {
    count = present(loader->shape, loader->rows[q], tap) ? count : 0;
    const acc4_t values = LOAD_INPUT(loader->hooks, A_KIND, a,
                                     locate(loader->shape, loader->rows[q], tap), count, A_ALIGNED);
#if DOT_PRODUCTS
    return count > 0 ? values : (int4)(loader->zero);
#elif defined(INTEGERS)
    return values - (count > 0 ? loader->zero : 0);
#else
    return values;
#endif
}

// The next slice's quads, with 0 for k past `remaining`.
static inline void load_a(private acc4_t* quads, private ALoader* loader,
                          global const TYPE(A_KIND) * a, int remaining) {
#if A_ALIGNED
    TANDEM_FOR (q, A_QUADS) quads[q] = load_elements(loader, a, q, loader->tap, remaining);
#else
    Tap tap = loader->tap;
    TANDEM_FOR (q, A_QUADS) quads[q] = 0;
    TANDEM_FOR (i, 4) {
        if (i > 0) tap = advance(loader->shape, tap, 1);
        TANDEM_FOR (q, A_QUADS) {
            quads[q] = (acc4_t)(quads[q].yzw, load_elements(loader, a, q, tap, i < remaining).x);
        }
    }
#endif
    loader->tap = advance(loader->shape, loader->tap, TILE_K);
}

// `columns` is how many of the tile's columns exist, and `remaining` how much of K.
static inline void load_b(private acc4_t* quads, global const TYPE(B_KIND) * b, index_t stride,
                          uint item, int columns, int remaining) {
    TANDEM_FOR (q, B_QUADS) {
        const uint quad = QUAD(q, TILE_N);
        const int column =
            B_TRANSPOSED ? min((int)(quad / QUADS_K), columns - 1) : quad % QUADS_N * 4;
        const int k = B_TRANSPOSED ? quad % QUADS_K * 4 : quad / QUADS_N;
        const index_t at = B_TRANSPOSED ? column * stride + k : k * stride + column;
        const int count = B_TRANSPOSED ? remaining - k : k < remaining ? columns - column : 0;
        quads[q] = LOAD4(B_KIND)(b + at, count, B_ALIGNED);
    }
}

static inline void store_slice(local slice_t* slice_a, local slice_t* slice_b,
                               private const acc4_t* quads_a, private const acc4_t* quads_b,
                               uint item) {
    TANDEM_FOR (q, A_QUADS) {
        const uint quad = QUAD(q, TILE_M);
        if (OWNS_QUAD(q, TILE_M)) {
            store_along_k(slice_a, PITCH_M, quad % QUADS_K * 4, quad / QUADS_K, quads_a[q]);
        }
    }
    TANDEM_FOR (q, B_QUADS) {
        const uint quad = QUAD(q, TILE_N);
        if (OWNS_QUAD(q, TILE_N) && B_TRANSPOSED) {
            store_along_k(slice_b, PITCH_N, quad % QUADS_K * 4, quad / QUADS_K, quads_b[q]);
        } else if (OWNS_QUAD(q, TILE_N)) {
            store_across(slice_b, PITCH_N, quad / QUADS_N, quad % QUADS_N * 4, quads_b[q]);
        }
    }
}

#if HALF_PRODUCTS
// Four elements of a row by f32 arithmetic, for when a sum in half has overflowed.
static inline float4 plain_sums(private const ALoader* loader, global const TYPE(A_KIND) * a,
                                global const TYPE(B_KIND) * b, index_t row, int columns, int2 k,
                                index_t ldb) {
    const ARow own = row_of(loader->shape, row);
    float4 sums = 0.0f;
    UNROLL_BY(1)
    for (int i = 0; i < k.y; ++i) {
        const Tap tap = tap_of(loader->shape, k.x + i);
        const float x =
            present(loader->shape, own, tap)
                ? INPUT_ELEMENT(loader->hooks, A_KIND, a, locate(loader->shape, own, tap))
                : 0.0f;
#define WEIGHT(j) \
    WIDEN(B_KIND)(b[B_TRANSPOSED ? min(j, columns - 1) * ldb + i : i * ldb + min(j, columns - 1)])
        sums = TANDEM_MAD((float4)(x), (float4)(WEIGHT(0), WEIGHT(1), WEIGHT(2), WEIGHT(3)), sums);
    }
    return sums;
}
#endif

GROUP_OF(ITEMS)
kernel void gemm(HOOK_PARAMETERS GEMM_PARAMETERS, BUFFER(zero), EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    local slice_t slices_a[2][SLICE_K * PITCH_M] __attribute__((aligned(16)));
    local slice_t slices_b[2][SLICE_K * PITCH_N] __attribute__((aligned(16)));

    const Tile tile = tile_of(sizes, strides);
    const uint item = get_local_id(0);
    const uint cluster = item / (CLUSTER_M * CLUSTER_N);
    const int x = (cluster % (ITEMS_N / CLUSTER_N) * CLUSTER_N + item % CLUSTER_N) * 4;
    const int y = (cluster / (ITEMS_N / CLUSTER_N) * CLUSTER_M + item / CLUSTER_N % CLUSTER_M) * 4;

    const index2_t matrices = OFFSETS_OF(batch, tile.in_batch);
    const index_t ldb = LDB;
    const index_t b_step = B_TRANSPOSED ? 1 : ldb;
    global const TYPE(A_KIND)* a = POINTER(TYPE(A_KIND), a) + matrices.x;
    global const TYPE(B_KIND)* b = POINTER(TYPE(B_KIND), b) + matrices.y + tile.k_begin * b_step +
                                   tile.first_column * (B_TRANSPOSED ? ldb : 1);
    const int a_k = item % QUADS_K * 4;
    ALoader loader;
    loader.hooks = &hooks;
    loader.shape = A_SHAPE;
    loader.tap = tap_of(loader.shape, tile.k_begin + a_k);
    TANDEM_FOR (q, A_QUADS) loader.rows[q] = row_of(loader.shape, ROW_OF_QUAD(q));
#ifdef INTEGERS
    loader.zero = *POINTER(int, zero);
#endif

    acc4_t acc[ACC_ROWS][ITEM_N / 4];
    TANDEM_FOR (i, ACC_ROWS) {
        TANDEM_FOR (j, ITEM_N / 4) acc[i][j] = 0;
    }

    global const TYPE(B_KIND)* first_b = b;
    int remaining = tile.k_count;
    acc4_t quads_a[A_QUADS];
    acc4_t quads_b[B_QUADS];
    load_a(quads_a, &loader, a, remaining - a_k);
    load_b(quads_b, b, ldb, item, tile.columns, remaining);
    for (int stage = 0; remaining > 0; stage ^= 1) {
        store_slice(slices_a[stage], slices_b[stage], quads_a, quads_b, item);
        barrier(CLK_LOCAL_MEM_FENCE);
        remaining -= TILE_K;
        b += TILE_K * b_step;
        load_a(quads_a, &loader, a, remaining - a_k);
        load_b(quads_b, b, ldb, item, tile.columns, remaining);
        multiply_slice(acc, slices_a[stage] + y, slices_b[stage] + x);
    }

#if HALF_PRODUCTS
    float4 zeros_if_finite = 0.0f;
    TANDEM_FOR (i, ITEM_M) {
        TANDEM_FOR (j, ITEM_N / 4)
            zeros_if_finite = TANDEM_MAD(acc[i][j], (float4)(0.0f), zeros_if_finite);
    }
    if (any(zeros_if_finite != 0.0f)) {
        UNROLL_BY(1)
        for (int quad = 0; quad < ITEM_M * ITEM_N / 4; ++quad) {
            const int top = y + quad % ITEM_M / 4 * 4 * ITEMS_M + quad % 4;
            const int left = x + quad / ITEM_M * ITEMS_N * 4;
            if (COUNT_AT(top, left) > 0) {
                const float4 sums = plain_sums(
                    &loader, a, first_b + left * (B_TRANSPOSED ? ldb : 1), tile.first_row + top,
                    tile.columns - left, (int2)(tile.k_begin, tile.k_count), ldb);
                STORE_SUMS(top, left, sums, SHIFT_AT(left), RESIDUAL_OF(top, left));
            }
        }
        return;
    }
#endif

    // Four rows at a time, so that their residuals are loaded together.
    TANDEM_FOR (j, ITEM_N / 4) {
        const int left = x + j * ITEMS_N * 4;
        const float4 shift = SHIFT_AT(left);
        TANDEM_FOR (block, ITEM_M / 4) {
            const int i = 4 * block;
            const int top = y + i * ITEMS_M;
            float4 residuals[4];
            TANDEM_FOR (r, 4) residuals[r] = RESIDUAL_OF(top + r, left);
            TANDEM_FOR (r, 4) {
#if DOT_PRODUCTS
                acc[i + r][j] -= loader.zero * acc[ITEM_M][j];
#endif
                STORE_SUMS(top + r, left, acc[i + r][j], shift, residuals[r]);
            }
        }
    }
}
