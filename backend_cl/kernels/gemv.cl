// GEMV: a product with very few rows, which is bound by reading B.
//
//                  4 QUADS columns
//                 +---------------+
//     +---+       | items 0, 1 .. |  4 of K      A work-group makes QUADS quads of one row. Its
//     | A |       | the next ones |  4 of K      work-items take turns along K, and then add up
//     +---+       |      ...      |              their accumulators in local memory.
//                 +---------------+
//
// The host defines these, and what epilogue.h needs:
//   ITEMS, QUADS             the work-group's size, and its columns over 4
//   A_ALIGNED, B_ALIGNED     whether rows are whole, aligned quads
//   B_TRANSPOSED             whether B is [n][k]
#include "epilogue.h"
#include "gemm_rows.h"

#define SLICES (ITEMS / QUADS)

GROUP_OF(ITEMS)
kernel void gemv(HOOK_PARAMETERS GEMM_PARAMETERS, EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    local float4 partial[ITEMS];
    const index_t m = GEMM_M;
    const index_t n = GEMM_N;
    const int k = GEMM_K;
    const index_t ldb = LDB;
    const uint item = get_local_id(0);
    const uint group = get_global_id(0) / ITEMS;
    const uint across = (n + 4 * QUADS - 1) / (4 * QUADS);
    const index_t first_column = (index_t)(group % across * QUADS + item % QUADS) * 4;
    const index_t row = group / across % (uint)m;
    const uint in_batch = group / across / (uint)m;
    const index_t count = n - first_column;

    const index2_t matrices = OFFSETS_OF(batch, in_batch);
    global const stored_t* a = POINTER(stored_t, a) + (matrices.x + row * (index_t)lda);
    global const stored_t* b = POINTER(stored_t, b) + matrices.y;

    float4 acc = 0.0f;
    UNROLL_BY(4)
    for (int kk = item / QUADS * 4; kk < k; kk += SLICES * 4) {
        const float4 x = LOAD4(STORED)(a + kk, k - kk, A_ALIGNED);
        float4 w[4];
        TANDEM_FOR (i, 4) {
            const index_t at =
                B_TRANSPOSED ? (first_column + i) * ldb + kk : (kk + i) * ldb + first_column;
            const index_t length =
                B_TRANSPOSED ? (i < count ? k - kk : 0) : (kk + i < k ? count : 0);
            w[i] = LOAD4(STORED)(b + at, length, B_ALIGNED);
        }
#define ACCUMULATE(i, lane)                                                                      \
    acc = TANDEM_MAD((float4)(x.lane),                                                           \
                     B_TRANSPOSED ? (float4)(w[0].lane, w[1].lane, w[2].lane, w[3].lane) : w[i], \
                     acc)
        ACCUMULATE(0, s0);
        ACCUMULATE(1, s1);
        ACCUMULATE(2, s2);
        ACCUMULATE(3, s3);
    }

    partial[item] = acc;
    for (uint span = ITEMS / 2; span >= QUADS; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < span) {
            partial[item] += partial[item + span];
        }
    }
    if (item < QUADS) {
        const index_t column = first_column + in_batch * (index_t)batch_step.y;
        const index_t at = (row + in_batch * (index_t)batch_step.x) * (index_t)LDC + column;
        EPILOGUE_AND_STORE(POINTER(output_t, c), partial[item], at, column, count);
    }
}
