// Attention with an online softmax, so that no score reaches global memory.
//
// A group has ITEMS_Y rows of 16 items, and takes QUERIES queries of one head through blocks of 64
// keys. An item has ROWS of the queries. For those it works out four scores of each block, and owns
// four columns in each of the CHUNKS chunks of 64 that make an output row.
#include "attention.h"

#define ITEMS (16 * ITEMS_Y)
#define QUERIES (ROWS * ITEMS_Y)
#define PITCH 17  // In quads. It keeps neighbouring rows on different banks.
#define FOR_ROWS UNROLL for (int r = 0; r < ROWS; ++r)

// Copies `height` rows of 64 values, with zeros past the `rows` and `columns` that exist.
static inline void load_tile(local float4* tile, const int height, global const stored_t* from,
                             index_t stride, int rows, int columns) {
    UNROLL for (int pass = 0; pass < height / ITEMS_Y; ++pass) {
        const int row = pass * ITEMS_Y + get_local_id(0) / 16;
        const int quad = get_local_id(0) % 16;
        tile[row * PITCH + quad] = LOAD4(STORED)(from + (row * stride + quad * 4), row < rows ? columns - quad * 4 : 0, ALIGNED);
    }
}

static inline float add_products(float sum, float4 a, float4 b) {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

GROUP_OF(ITEMS)
kernel void attention(ATTENTION_PARAMETERS) {
    local float4 query_tile[QUERIES * PITCH];
    local float4 tile[64 * PITCH];  // Keys, and then values.
    local float4 weights[QUERIES * PITCH];
    local float4 partial[QUERIES * 4];

    const int x = get_local_id(0) % 16;
    const int y = get_local_id(0) / 16 * ROWS;
    const uint blocks = (sizes.s2 + QUERIES - 1) / QUERIES;
    const uint group = get_global_id(0) / ITEMS;
    const int first_query = group % blocks * QUERIES;
    const index_t head = group / blocks % sizes.s0;
    const index_t batch = group / blocks / sizes.s0;
    const int queries = sizes.s2 - first_query;
    const int keys = clamp(first_query + QUERIES + sizes.s6, 1, sizes.s3);
    const int depth = sizes.s4;

    global const stored_t* q = HEAD(stored_t, query, head) + first_query * (index_t)query_strides.z;
    global const stored_t* k = HEAD(stored_t, key, head / sizes.s1);
    global const stored_t* v = HEAD(stored_t, value, head / sizes.s1);
    const Masks masks = MASKS(first_query);

    float top[ROWS];
    float total[ROWS];
    float4 sums[ROWS][CHUNKS];
    FOR_ROWS {
        top[r] = -INFINITY;
        total[r] = 0.0f;
        UNROLL for (int c = 0; c < CHUNKS; ++c) sums[r][c] = 0.0f;
    }

    for (int first_key = 0; first_key < keys; first_key += 64) {
        float scores[ROWS][4];
        FOR_ROWS scores[r][0] = scores[r][1] = scores[r][2] = scores[r][3] = 0.0f;
        for (int d = 0; d < depth; d += 64) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (first_key == 0 || depth > 64) {
                load_tile(query_tile, QUERIES, q + d, query_strides.z, queries, depth - d);
            }
            load_tile(tile, 64, k + (first_key * (index_t)key_strides.z + d), key_strides.z, keys - first_key, depth - d);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int quad = 0; quad < 16 && quad * 4 < depth - d; quad += 4) {
                UNROLL for (int i = 0; i < 16; ++i) {
                    const float4 one_key = tile[(x + i % 4 * 16) * PITCH + quad + i / 4];
                    FOR_ROWS scores[r][i % 4] = add_products(scores[r][i % 4], query_tile[(y + r) * PITCH + quad + i / 4], one_key);
                }
            }
        }

        FOR_ROWS {
            float own_top = -INFINITY;
            UNROLL for (int j = 0; j < 4; ++j) {
                const int place = first_key + x + j * 16;
                const bool seen = place < keys && y + r < queries && place <= first_query + y + r + sizes.s6;
                const float score = scores[r][j] * scale;
                scores[r][j] = !seen ? -INFINITY : sizes.s7 ? masked(score, masks, y + r, place) : score;
                own_top = fmax(own_top, scores[r][j]);
            }
            ((local float*)partial)[(y + r) * 16 + x] = own_top;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_ROWS {
            local const float4* tops = partial + (y + r) * 4;
            const float4 four = fmax(fmax(tops[0], tops[1]), fmax(tops[2], tops[3]));
            const float new_top = fmax(top[r], fmax(fmax(four.x, four.y), fmax(four.z, four.w)));
            const float origin = new_top == -INFINITY ? 0.0f : new_top;
            const float shrink = exp(top[r] - origin);
            top[r] = new_top;
            total[r] *= shrink;
            UNROLL for (int c = 0; c < CHUNKS; ++c) sums[r][c] *= shrink;
            UNROLL for (int j = 0; j < 4; ++j) {
                const float weight = exp(scores[r][j] - origin);
                total[r] += weight;
                ((local float*)(weights + (y + r) * PITCH))[x + j * 16] = weight;
            }
        }

        UNROLL for (int c = 0; c < CHUNKS; ++c) {
            if (c > 0) barrier(CLK_LOCAL_MEM_FENCE);
            load_tile(tile, 64, v + (first_key * (index_t)value_strides.z + c * 64), value_strides.z, keys - first_key, sizes.s5 - c * 64);
            barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
            for (int quad = 0; quad < 16; ++quad) {
                local const float4* values = tile + quad * 4 * PITCH + x;
                FOR_ROWS {
                    const float4 w = weights[(y + r) * PITCH + quad];
                    sums[r][c] = fma((float4)(w.x), values[0], sums[r][c]);
                    sums[r][c] = fma((float4)(w.y), values[PITCH], sums[r][c]);
                    sums[r][c] = fma((float4)(w.z), values[2 * PITCH], sums[r][c]);
                    sums[r][c] = fma((float4)(w.w), values[3 * PITCH], sums[r][c]);
                }
            }
        }
    }

    FOR_ROWS((local float*)partial)[(y + r) * 16 + x] = total[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    global stored_t* output = HEAD(stored_t, output, head) + first_query * (index_t)output_strides.z;
    FOR_ROWS {
        local const float4* totals = partial + (y + r) * 4;
        const float4 four = (totals[0] + totals[1]) + (totals[2] + totals[3]);
        const float factor = normaliser((four.x + four.y) + (four.z + four.w));
        global stored_t* line = output + (y + r) * (index_t)output_strides.z;
        const int columns = y + r < queries ? sizes.s5 : 0;
        bool finite = true;
        UNROLL for (int c = 0; c < CHUNKS; ++c) {
            const int column = c * 64 + x * 4;
            finite &= all(isfinite(sums[r][c]));
            STORE4(STORED)(line + column, sums[r][c] * factor, columns - column, ALIGNED);
        }
        if (!finite && isfinite(factor)) {
            const Row row = ROW_OF(y + r, top[r], factor);
            for (int column = x * 4; column < columns; column += 64) {
                STORE4(STORED)(line + column, attend_directly(row, column, columns - column), columns - column, ALIGNED);
            }
        }
    }
}
