// A product with very few rows, whose time goes on reading B. A group makes QUADS quads of one row.
// Its items take turns at blocks of four terms, and then add up their sums.
#include "epilogue.h"
#include "strided.h"

#define SLICES (ITEMS / QUADS)

// The arguments are gemm.cl's, for a matrix.
GROUP_OF(ITEMS)
kernel void gemv(BUFFER(a), BUFFER(b), BUFFER(c), long4 sizes, long4 strides,
                 STRIDED_PAIR(products), long2 product_step, long a_stride, EPILOGUE_PARAMETERS) {
    local float4 partial[ITEMS];
    const index_t m = sizes.x;
    const index_t n = sizes.y;
    const int k = sizes.z;
    const index_t b_stride = strides.x;
    const uint item = get_local_id(0);
    const uint group = get_global_id(0) / ITEMS;
    const uint across = (n + 4 * QUADS - 1) / (4 * QUADS);
    const index_t first_column = (index_t)(group % across * QUADS + item % QUADS) * 4;
    const index_t row = group / across % (uint)m;
    const uint product = group / across / (uint)m;
    const index_t count = n - first_column;

    const index2_t matrices = PLACES_OF(products, product);
    global const stored_t* a = POINTER(stored_t, a) + (matrices.x + row * (index_t)a_stride);
    global const stored_t* b = POINTER(stored_t, b) + matrices.y;

    float4 sum = 0.0f;
#pragma unroll 4
    for (int term = item / QUADS * 4; term < k; term += SLICES * 4) {
        const float4 x = LOAD4(STORED)(a + term, k - term, A_ALIGNED);
        float4 w[4];
    UNROLL for (int i = 0; i < 4; ++i) {
            w[i] = B_TRANSPOSED ? LOAD4(STORED)(b + ((first_column + i) * b_stride + term), i < count ? k - term : 0, B_ALIGNED)
                                : LOAD4(STORED)(b + ((term + i) * b_stride + first_column), term + i < k ? count : 0, B_ALIGNED);
        }
#define ADD_TERM(i, lane) sum = fma((float4)(x.lane), B_TRANSPOSED ? (float4)(w[0].lane, w[1].lane, w[2].lane, w[3].lane) : w[i], sum)
        ADD_TERM(0, s0);
        ADD_TERM(1, s1);
        ADD_TERM(2, s2);
        ADD_TERM(3, s3);
    }

    partial[item] = sum;
    for (uint span = ITEMS / 2; span >= QUADS; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < span) {
            partial[item] += partial[item + span];
        }
    }
    if (item < QUADS) {
        const index_t column = first_column + product * (index_t)product_step.y;
        const index_t at = (row + product * (index_t)product_step.x) * (index_t)strides.y + column;
        FINISH_QUAD(POINTER(output_t, c), partial[item], at, column, count);
    }
}
