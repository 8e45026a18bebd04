// Portable flash attention: an online softmax, so that no score reaches global memory.
//
//                  64 keys                          64 columns
//               +-----------+                      +-----------+
//      head dim |    K^T    |              64 keys |     V     |   x CHUNKS
//               +-----------+                      +-----------+
//   +---+       +-----------+       +---+          +-----------+
//   | Q |  -->  | #  #  #  #|  -->  | P |   -->    | ####      |   QUERIES = ROWS x ITEMS_Y
//   +---+       +-----------+       +---+          +-----------+
//                  scores                           accumulators
//
// A work-group of ITEMS_Y x 16 takes QUERIES queries of one head through blocks of 64 keys. Q, P
// and each block of K and V are in local memory. A work-item has ROWS of the queries, and for each
// it has four scores (#) of a block and four columns of each chunk of the output.
//
// The host defines these, and what attention.h needs:
//   ROWS, ITEMS_Y   the tile
//   CHUNKS          the values' dimension over 64, rounded up
//   STORED          the element type, as storage.h names it
//   ALIGNED         whether keys and values are whole quads
#include "attention.h"

#define ITEMS (16 * ITEMS_Y)
#define QUERIES (ROWS * ITEMS_Y)
#define PITCH 17  // In quads. It keeps neighbouring rows on different banks.

// Copies `height` rows of 64 values, with zeros past the `rows` and `columns` that exist.
static inline void load_tile(local float4* tile, const int height, global const stored_t* from,
                             index_t stride, int rows, int columns) {
    UNROLL
    for (int pass = 0; pass < height / ITEMS_Y; ++pass) {
        const int row = pass * ITEMS_Y + get_local_id(0) / 16;
        const int quad = get_local_id(0) % 16;
        tile[row * PITCH + quad] = LOAD4(STORED)(from + (row * stride + quad * 4),
                                                 row < rows ? columns - quad * 4 : 0, ALIGNED);
    }
}

static inline float add_products(float sum, float4 a, float4 b) {
    return TANDEM_MAD(a.w, b.w,
                      TANDEM_MAD(a.z, b.z, TANDEM_MAD(a.y, b.y, TANDEM_MAD(a.x, b.x, sum))));
}

GROUP_OF(ITEMS)
kernel void attention(ATTENTION_PARAMETERS) {
    local float4 query_tile[QUERIES * PITCH];
    local float4 tile[64 * PITCH];  // Keys, and then values.
    local float4 weights[QUERIES * PITCH];
    local float4 partial[QUERIES * 4];

    const int x = get_local_id(0) % 16;
    const int y = get_local_id(0) / 16 * ROWS;
    FIND_QUERIES(ITEMS, QUERIES);
    const int head_dim = HEAD_DIM;

    float row_max[ROWS];
    float row_sum[ROWS];
    float4 acc[ROWS][CHUNKS];
    TANDEM_FOR (r, ROWS) {
        row_max[r] = SINK(head);
        row_sum[r] = SINKS && x == 0 ? 1.0f : 0.0f;
        TANDEM_FOR (c, CHUNKS) acc[r][c] = 0.0f;
    }

    for (int first_key = start; first_key < keys; first_key += 64) {
        float scores[ROWS][4];
        TANDEM_FOR (r, ROWS) scores[r][0] = scores[r][1] = scores[r][2] = scores[r][3] = 0.0f;
        for (int d = 0; d < head_dim; d += 64) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (first_key == start || head_dim > 64) {
                load_tile(query_tile, QUERIES, q + d, query_strides.z, queries, head_dim - d);
            }
            load_tile(tile, 64, k + (first_key * (index_t)key_strides.z + d), key_strides.z,
                      keys - first_key, head_dim - d);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int quad = 0; quad < 16 && quad * 4 < head_dim - d; quad += 4) {
                TANDEM_FOR (i, 16) {
                    const float4 one_key = tile[(x + i % 4 * 16) * PITCH + quad + i / 4];
                    TANDEM_FOR (r, ROWS) {
                        scores[r][i % 4] = add_products(
                            scores[r][i % 4], query_tile[(y + r) * PITCH + quad + i / 4], one_key);
                    }
                }
            }
        }

        TANDEM_FOR (r, ROWS) {
            float own_max = -INFINITY;
            TANDEM_FOR (j, 4) {
                scores[r][j] = SCORE_AT(scores[r][j], y + r, first_key + x + j * 16);
                own_max = fmax(own_max, scores[r][j]);
            }
            ((local float*)partial)[(y + r) * 16 + x] = own_max;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        TANDEM_FOR (r, ROWS) {
            local const float4* maxima = partial + (y + r) * 4;
            const float4 four = fmax(fmax(maxima[0], maxima[1]), fmax(maxima[2], maxima[3]));
            const float new_max =
                fmax(row_max[r], fmax(fmax(four.x, four.y), fmax(four.z, four.w)));
            const float origin = new_max == -INFINITY ? 0.0f : new_max;
            const float rescale = exp(row_max[r] - origin);
            row_max[r] = new_max;
            row_sum[r] *= rescale;
            TANDEM_FOR (c, CHUNKS) acc[r][c] *= rescale;
            TANDEM_FOR (j, 4) {
                const float weight = exp(scores[r][j] - origin);
                row_sum[r] += weight;
                ((local float*)(weights + (y + r) * PITCH))[x + j * 16] = weight;
            }
        }

        // Mesa leaves this a loop, so no array is indexed by its counter.
        UNROLL
        for (int c = 0; c < CHUNKS; ++c) {
            if (c > 0) barrier(CLK_LOCAL_MEM_FENCE);
            load_tile(tile, 64, v + (first_key * (index_t)value_strides.z + c * 64),
                      value_strides.z, keys - first_key, VALUE_DIM - c * 64);
            barrier(CLK_LOCAL_MEM_FENCE);
            float4 sums[ROWS];
            TANDEM_FOR (r, ROWS) {
                TANDEM_FOR (j, CHUNKS) sums[r] = j == 0 || j == c ? acc[r][j] : sums[r];
            }
            UNROLL_BY(4)
            for (int quad = 0; quad < 16; ++quad) {
                local const float4* values = tile + quad * 4 * PITCH + x;
                TANDEM_FOR (r, ROWS) {
                    const float4 w = weights[(y + r) * PITCH + quad];
                    sums[r] = TANDEM_MAD((float4)(w.x), values[0], sums[r]);
                    sums[r] = TANDEM_MAD((float4)(w.y), values[PITCH], sums[r]);
                    sums[r] = TANDEM_MAD((float4)(w.z), values[2 * PITCH], sums[r]);
                    sums[r] = TANDEM_MAD((float4)(w.w), values[3 * PITCH], sums[r]);
                }
            }
            TANDEM_FOR (r, ROWS) {
                TANDEM_FOR (j, CHUNKS) acc[r][j] = j == c ? sums[r] : acc[r][j];
            }
        }
    }

    TANDEM_FOR (r, ROWS) ((local float*)partial)[(y + r) * 16 + x] = row_sum[r];
    barrier(CLK_LOCAL_MEM_FENCE);
#define FIND_LINE(r)                                                               \
    local const float4* row_sums = partial + (y + (r)) * 4;                        \
    const float4 four = (row_sums[0] + row_sums[1]) + (row_sums[2] + row_sums[3]); \
    const float factor = normaliser((four.x + four.y) + (four.z + four.w));        \
    global stored_t* line = output + (y + (r)) * (index_t)output_strides.z;        \
    const int columns = y + (r) < queries ? VALUE_DIM : 0
    uint spoilt = 0;  // A bit for each row.
    TANDEM_FOR (r, ROWS) {
        FIND_LINE(r);
        TANDEM_FOR (c, CHUNKS) {
            const int column = c * 64 + x * 4;
            spoilt |= !all(isfinite(acc[r][c])) && isfinite(factor) ? 1 << r : 0;
            STORE4(STORED)(line + column, acc[r][c] * factor, columns - column, ALIGNED);
        }
    }
    for (int r = 0; spoilt >> r != 0; ++r) {
        FIND_LINE(r);
        float own_max = 0.0f;
        TANDEM_FOR (j, ROWS) own_max = j == r ? row_max[j] : own_max;
        const Row row = ROW_OF(y + r, own_max, factor);
        for (int column = x * 4; spoilt >> r & 1 && column < columns; column += 64) {
            STORE4(STORED)(line + column, attend_directly(row, column, columns - column),
                           columns - column, ALIGNED);
        }
    }
}
