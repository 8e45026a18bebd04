// The GEMM core. A group owns TILE_M x TILE_N of C, and an item ITEM_M x ITEM_N of that, in blocks
// of 4 x 4. Slices of TILE_K terms pass through local memory, and the next slice waits in registers
// while this one is multiplied. Rows and columns past the edge are computed, but not stored.
#include "epilogue.h"
#include "gemm_rows.h"
#include "strided.h"

#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)
#define ITEMS (ITEMS_M * ITEMS_N)

// Items that run together own a compact block, so that they read few distinct addresses.
#define CLUSTER_M (ITEMS_M < 4 ? ITEMS_M : 4)
#define CLUSTER_N (ITEMS_N < 8 ? ITEMS_N : 8)

// A slice is loaded as quads, along the terms where those are contiguous, and dealt out to the
// items in turn. If there are more items than quads, some load the same one and store nothing.
#define QUADS_K (TILE_K / 4)
#define QUADS_N (TILE_N / 4)
#define A_QUADS ((TILE_M * QUADS_K + ITEMS - 1) / ITEMS)
#define B_QUADS ((TILE_N * QUADS_K + ITEMS - 1) / ITEMS)
#define QUAD(q, side) ((item + (q) * ITEMS) % (side * QUADS_K))
#define OWNS_QUAD(q, side) (side * QUADS_K % ITEMS == 0 || item + (q) * ITEMS < side * QUADS_K)
#define ROW_OF_QUAD(q) min(first_row + (index_t)(QUAD(q, TILE_M) / QUADS_K), m - 1)

// Padding keeps the transposing stores off one bank.
#define PITCH_M (TILE_M + 4)
#define PITCH_N (TILE_N + 4)

// A and B are stored as A_KIND and B_KIND. INTEGERS are summed as ints, and then either finished as
// floats or, with RAW_SUMS, stored as they are.
#ifdef INTEGERS
typedef int term_t;
typedef int4 term4_t;
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#else
typedef float term_t;
typedef float4 term4_t;
#define MULTIPLY_ADD fma
#endif

// An item reads A_QUADS runs of four terms: the same terms of several rows.
typedef struct {
    AShape shape;
    ARow rows[A_QUADS];
    Tap tap;
    int zero;
} ALoader;

// Up to four terms from a tap on. Integers lose their zero point. Padding stays 0.
static inline term4_t load_terms(private const ALoader* loader, global const TYPE(A_KIND) * a,
                                 int q, Tap tap, int count) {
    count = present(loader->shape, loader->rows[q], tap) ? count : 0;
    const term4_t terms =
        LOAD4(A_KIND)(a + locate(loader->shape, loader->rows[q], tap), count, A_ALIGNED);
#ifdef INTEGERS
    return terms - (count > 0 ? loader->zero : 0);
#else
    return terms;
#endif
}

// The next slice's quads, with 0 for terms past `remaining`.
static inline void load_a(private term4_t* quads, private ALoader* loader,
                          global const TYPE(A_KIND) * a, int remaining) {
    Tap taps[4] = {loader->tap};
    UNROLL for (int i = 1; i < 4 && !A_ALIGNED; ++i) {
        taps[i] = advance(loader->shape, taps[i - 1], 1);
    }
    UNROLL for (int q = 0; q < A_QUADS; ++q) {
        if (A_ALIGNED) {
            quads[q] = load_terms(loader, a, q, taps[0], remaining);
        } else {
            term_t terms[4];
            UNROLL for (int i = 0; i < 4; ++i) {
                terms[i] = load_terms(loader, a, q, taps[i], i < remaining ? 1 : 0).x;
            }
            quads[q] = (term4_t)(terms[0], terms[1], terms[2], terms[3]);
        }
    }
    loader->tap = advance(loader->shape, loader->tap, TILE_K);
}

static inline void store_transposed(local term_t* column, const int pitch, term4_t quad) {
    column[0] = quad.x;
    column[pitch] = quad.y;
    column[2 * pitch] = quad.z;
    column[3 * pitch] = quad.w;
}

// `columns` is how many of the tile's columns exist, and `remaining` how many terms.
static inline void load_b(private term4_t* quads, global const TYPE(B_KIND) * b, index_t stride,
                          uint item, int columns, int remaining) {
    UNROLL for (int q = 0; q < B_QUADS; ++q) {
        const uint quad = QUAD(q, TILE_N);
        const int column = B_TRANSPOSED ? min((int)(quad / QUADS_K), columns - 1) : quad % QUADS_N * 4;
        const int term = B_TRANSPOSED ? quad % QUADS_K * 4 : quad / QUADS_N;
        quads[q] = B_TRANSPOSED ? LOAD4(B_KIND)(b + (column * stride + term), remaining - term, B_ALIGNED)
                                : LOAD4(B_KIND)(b + (term * stride + column),
                                            term < remaining ? columns - column : 0, B_ALIGNED);
    }
}

static inline void store_slice(local term_t* slice_a, local term_t* slice_b,
                               private const term4_t* quads_a, private const term4_t* quads_b,
                               uint item) {
    UNROLL for (int q = 0; q < A_QUADS; ++q) {
        const uint quad = QUAD(q, TILE_M);
        if (OWNS_QUAD(q, TILE_M)) {
            store_transposed(slice_a + quad % QUADS_K * 4 * PITCH_M + quad / QUADS_K, PITCH_M,
                             quads_a[q]);
        }
    }
    UNROLL for (int q = 0; q < B_QUADS; ++q) {
        const uint quad = QUAD(q, TILE_N);
        if (OWNS_QUAD(q, TILE_N) && B_TRANSPOSED) {
            store_transposed(slice_b + quad % QUADS_K * 4 * PITCH_N + quad / QUADS_K, PITCH_N,
                             quads_b[q]);
        } else if (OWNS_QUAD(q, TILE_N)) {
            *(local term4_t*)(slice_b + quad / QUADS_N * PITCH_N + quad % QUADS_N * 4) = quads_b[q];
        }
    }
}

static inline void multiply_slice(private term4_t (*sums)[ITEM_N / 4], local const term_t* slice_a,
                                  local const term_t* slice_b) {
    UNROLL for (int term = 0; term < TILE_K; ++term) {
        term4_t columns[ITEM_N / 4];
        UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
            columns[j] = *(local const term4_t*)(slice_b + term * PITCH_N + j * ITEMS_N * 4);
        }
        UNROLL for (int i = 0; i < ITEM_M; i += 4) {
            const term4_t rows = *(local const term4_t*)(slice_a + term * PITCH_M + i * ITEMS_M);
            UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
                sums[i][j] = MULTIPLY_ADD((term4_t)(rows.x), columns[j], sums[i][j]);
                sums[i + 1][j] = MULTIPLY_ADD((term4_t)(rows.y), columns[j], sums[i + 1][j]);
                sums[i + 2][j] = MULTIPLY_ADD((term4_t)(rows.z), columns[j], sums[i + 2][j]);
                sums[i + 3][j] = MULTIPLY_ADD((term4_t)(rows.w), columns[j], sums[i + 3][j]);
            }
        }
    }
}

// `sizes`: m, n, k, and the terms in one part of a split of k.
// `strides`: between rows of B, between rows of C, and then the parts and the products.
// `product_step`: the rows and columns of C from one product to the next.
GROUP_OF(ITEMS)
kernel void gemm(BUFFER(a), BUFFER(b), BUFFER(c), long4 sizes, long4 strides, STRIDED_PAIR(products),
          long2 product_step, A_PARAMETERS, BUFFER(zero), EPILOGUE_PARAMETERS) {
    local term_t slices_a[2][TILE_K * PITCH_M] __attribute__((aligned(16)));
    local term_t slices_b[2][TILE_K * PITCH_N] __attribute__((aligned(16)));

    const index_t m = sizes.x;
    const index_t n = sizes.y;
    const uint item = get_local_id(0);
    const uint tiles_n = (n + TILE_N - 1) / TILE_N;
    const uint tiles_m = (m + TILE_M - 1) / TILE_M;
    const uint tile = get_global_id(0) / ITEMS;  // Unlike the group's id, it counts a launch's offset.
    const uint product = tile / tiles_n / tiles_m % (uint)strides.w;
    const uint part = tile / tiles_n / tiles_m / (uint)strides.w;
    const index_t first_column = (index_t)(tile % tiles_n) * TILE_N;
    const index_t first_row = (index_t)(tile / tiles_n % tiles_m) * TILE_M;
    const int first_term = part * (int)sizes.w;
    const int columns = min(n - first_column, (index_t)TILE_N);

    const uint cluster = item / (CLUSTER_M * CLUSTER_N);
    const int x = (cluster % (ITEMS_N / CLUSTER_N) * CLUSTER_N + item % CLUSTER_N) * 4;
    const int y = (cluster / (ITEMS_N / CLUSTER_N) * CLUSTER_M + item / CLUSTER_N % CLUSTER_M) * 4;

    const index2_t matrices = PLACES_OF(products, product);
    const index_t b_stride = strides.x;
    const index_t b_step = B_TRANSPOSED ? 1 : b_stride;
    global const TYPE(A_KIND)* a = POINTER(TYPE(A_KIND), a) + matrices.x;
    global const TYPE(B_KIND)* b = POINTER(TYPE(B_KIND), b) + matrices.y + first_term * b_step +
                            first_column * (B_TRANSPOSED ? b_stride : 1);
    const int a_term = item % QUADS_K * 4;
    ALoader loader;
loader.shape = A_SHAPE;
loader.tap = tap_of(loader.shape, first_term + a_term);
UNROLL for (int q = 0; q < A_QUADS; ++q) loader.rows[q] = row_of(loader.shape, ROW_OF_QUAD(q));
#ifdef INTEGERS
loader.zero = *POINTER(int, zero);
#endif

    term4_t sums[ITEM_M][ITEM_N / 4];
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
        UNROLL for (int j = 0; j < ITEM_N / 4; ++j) sums[i][j] = 0;
    }

    int remaining = min((int)sizes.w, (int)sizes.z - first_term);
    term4_t quads_a[A_QUADS];
    term4_t quads_b[B_QUADS];
    load_a(quads_a, &loader, a, remaining - a_term);
    load_b(quads_b, b, b_stride, item, columns, remaining);
    for (int stage = 0; remaining > 0; stage ^= 1) {
        store_slice(slices_a[stage], slices_b[stage], quads_a, quads_b, item);
        barrier(CLK_LOCAL_MEM_FENCE);
        remaining -= TILE_K;
        b += TILE_K * b_step;
        load_a(quads_a, &loader, a, remaining - a_term);
        load_b(quads_b, b, b_stride, item, columns, remaining);
        multiply_slice(sums, slices_a[stage] + y, slices_b[stage] + x);
    }

    // Four rows at a time, so that their residuals are loaded together.
    global output_t* c = POINTER(output_t, c) + part * (m * n * strides.w);
    const index_t c_stride = strides.y;
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
        const int inner = x + j * ITEMS_N * 4;
        const index_t column = first_column + inner + product * (index_t)product_step.y;
        const float4 shift = BIAS_AT(column, columns - inner);
        UNROLL for (int i = 0; i < ITEM_M; i += 4) {
            const index_t row = first_row + y + i * ITEMS_M;
            const index_t at = (row + product * (index_t)product_step.x) * c_stride + column;
            float4 residuals[4];
            UNROLL for (int r = 0; r < 4; ++r) {
                residuals[r] = RESIDUAL_AT(at + r * c_stride, row + r < m ? columns - inner : 0);
            }
            UNROLL for (int r = 0; r < 4; ++r) {
                const int count = row + r < m ? columns - inner : 0;
#ifdef RAW_SUMS
STORE4(i32)(c + (at + r * c_stride), sums[i + r][j], count, OUTPUT_ALIGNED);
#else
FINISH_SUM(c, convert_float4(sums[i + r][j]) + shift + residuals[r], at + r * c_stride, column, count);
#endif
            }
        }
    }
}
