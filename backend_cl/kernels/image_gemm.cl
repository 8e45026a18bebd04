// A GEMM for GPUs whose texture path is quicker than their local memory, such as Mali and Adreno.
// B is an image with a row for each k, and a texel for four columns. It reads as 0 past its edges.
//
//                        +---------+
//                   4 k  | texels  |     No work-item waits for another. Neighbours read the same
//                        +---------+     quads of A, and neighbouring texels.
//           +------+     +---------+
//    ITEM_M | quad |     | ##   ## |
//           +------+     +---------+
//
// The host defines what gemm_tiles.h needs. The rows of A are whole, aligned quads.
#define B_PARAMETERS read_only image2d_t weights, long no_offset
#include "gemm_tiles.h"

constant sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

GROUP_OF(ITEMS)
kernel void image_gemm(HOOK_PARAMETERS GEMM_PARAMETERS, BUFFER(zero), EPILOGUE_PARAMETERS) {
    FIND_HOOKS();
    const Tile tile = tile_of(sizes, strides);
    const int x = get_local_id(0) % ITEMS_N * 4;
    const int y = get_local_id(0) / ITEMS_N * ITEM_M;
    if (COUNT_AT(y, x) <= 0) {
        return;
    }
    const AShape shape = A_SHAPE;
    ARow rows[ITEM_M];
    float4 acc[ITEM_M][ITEM_N / 4];
    TANDEM_FOR (i, ITEM_M) {
        rows[i] = row_of(shape, min(tile.first_row + y + i, (index_t)GEMM_M - 1));
        TANDEM_FOR (j, ITEM_N / 4) acc[i][j] = 0.0f;
    }

    const int texel = (tile.first_column + x) / 4;
    Tap tap = tap_of(shape, tile.k_begin);
    for (int k = tile.k_begin; k < tile.k_begin + tile.k_count; k += 4) {
        float4 quads[ITEM_M];
        TANDEM_FOR (i, ITEM_M) {
            quads[i] =
                LOAD_INPUT(&hooks, A_KIND, POINTER(TYPE(A_KIND), a), locate(shape, rows[i], tap),
                           present(shape, rows[i], tap) ? 4 : 0, true);
        }
        tap = advance(shape, tap, 4);
#define ADD_TERMS(term, lane)                                                                 \
    TANDEM_FOR (j, ITEM_N / 4) {                                                              \
        const float4 b = read_imagef(weights, exact, (int2)(texel + j * ITEMS_N, k + term));  \
        TANDEM_FOR (i, ITEM_M) acc[i][j] = TANDEM_MAD((float4)(quads[i].lane), b, acc[i][j]); \
    }
        ADD_TERMS(0, x)
        ADD_TERMS(1, y)
        ADD_TERMS(2, z)
        ADD_TERMS(3, w)
    }

    TANDEM_FOR (j, ITEM_N / 4) {
        const int left = x + j * ITEMS_N * 4;
        const float4 shift = SHIFT_AT(left);
        TANDEM_FOR (i, ITEM_M) STORE_SUMS(y + i, left, acc[i][j], shift, RESIDUAL_OF(y + i, left));
    }
}
