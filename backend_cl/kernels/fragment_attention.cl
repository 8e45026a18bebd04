// Flash attention for 16-bit floats on DPAS or WMMA.
//
//     own rows    shared rows     a lane has
//     Q           16 of K     ->  its query's scores, so that its softmax is in its own registers,
//     weights     V^T         ->  and its query's outputs.
//
// A work-group takes QUERIES queries of one head through blocks of KEYS keys in local memory.
// Values that are wider than COLUMNS are done in turns.
//
// The host defines these, and what attention.h and fragments.h need. Rows are whole chunks.
//   QUERIES, KEYS
//   HEAD_STEPS, COLUMNS   the head's dimension over 16, rounded up, and a multiple of 16
//   WEIGHT_SCALE          a power of two that keeps small weights from underflowing
#include "attention.h"
#include "fragments.h"

#define ITEMS (QUERIES * HALVES)
#define QUADS (4 / HALVES)  // A lane's share of 16 scores.

static inline uint4 load_chunk(global const stored_t* from, index_t stride, int row, int chunk,
                               int rows, int columns) {
    return row < rows && chunk * 8 < columns
               ? *(global const uint4*)(from + (row * stride + chunk * 8))
               : (uint4)(0);
}

// For each chunk of a tile that is a work-item's to load.
#define FOR_CHUNKS(rows, chunks)              \
    for (int i = get_local_id(0), row, chunk; \
         row = i / (chunks), chunk = i % (chunks), i < (rows) * (chunks); i += ITEMS)

static inline void store_transposed(local uint4* tile, int key, int column, uint4 chunk) {
    TANDEM_LANES(uint, words, chunk);
    TANDEM_FOR (i, 8) {
        ((local ushort*)(tile + SHARED_AT(column + i, key / 8, COLUMNS)))[key % 8] =
            words[i / 2] >> (i % 2 * 16);
    }
}

// All 16 of a query's weights, from each lane's own pairs of words.
static inline uint8 all_weights(private const uint* words) {
#if HALVES == 1
    return (uint8)(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]);
#else
    const uint4 own = (uint4)(words[0], words[1], words[2], words[3]);
    const uint4 other =
        (uint4)(OTHER_HALF(own.x), OTHER_HALF(own.y), OTHER_HALF(own.z), OTHER_HALF(own.w));
    const uint4 first = HALF == 0 ? own : other;
    const uint4 second = HALF == 0 ? other : own;
    return (uint8)(first.lo, second.lo, first.hi, second.hi);
#endif
}

FOR_SUB_GROUPS GROUP_OF(ITEMS)
kernel void fragment_attention(ATTENTION_PARAMETERS) {
    local uint4 query_tile[TILE_CHUNKS(QUERIES, 2 * HEAD_STEPS)];
    local uint4 key_tile[TILE_CHUNKS(KEYS, 2 * HEAD_STEPS)];
    local uint4 value_tile[TILE_CHUNKS(COLUMNS, KEYS / 8)];

    FIND_QUERIES(ITEMS, QUERIES);
    const int y = get_local_id(0) / LANES * OWN_ROWS + LANE % OWN_ROWS;
    FOR_CHUNKS(QUERIES, 2 * HEAD_STEPS) {
        query_tile[OWN_AT(row, chunk, QUERIES)] =
            load_chunk(q, query_strides.z, row, chunk, queries, HEAD_DIM);
    }

    for (int first_column = 0; first_column < VALUE_DIM; first_column += COLUMNS) {
        float row_max = SINK(head);
        float row_sum = SINKS && HALF == 0 ? WEIGHT_SCALE : 0.0f;
        float8 acc[COLUMNS / SHARED_ROWS];
        TANDEM_FOR (j, COLUMNS / SHARED_ROWS) acc[j] = 0.0f;

        for (int first_key = start; first_key < keys; first_key += KEYS) {
            barrier(CLK_LOCAL_MEM_FENCE);
            FOR_CHUNKS(KEYS, 2 * HEAD_STEPS) {
                key_tile[SHARED_AT(row, chunk, KEYS)] =
                    load_chunk(k, key_strides.z, first_key + row, chunk, keys, HEAD_DIM);
            }
            FOR_CHUNKS(KEYS, COLUMNS / 8) {
                store_transposed(value_tile, row, chunk * 8,
                                 load_chunk(v + first_column, value_strides.z, first_key + row,
                                            chunk, keys, VALUE_DIM - first_column));
            }
            barrier(CLK_LOCAL_MEM_FENCE);

            UNROLL_BY(1)
            for (int block = 0; block < KEYS / 16; ++block) {
                float8 products[QUADS / 2];
                TANDEM_FOR (j, QUADS / 2) products[j] = 0.0f;
                TANDEM_FOR (step, HEAD_STEPS) {
                    const uint8 own = load_own(query_tile, y, step, QUERIES);
                    TANDEM_FOR (j, QUADS / 2) {
                        const shared_t shared =
                            load_shared(key_tile, block * 16 + j * 8, step, KEYS);
                        products[j] = MULTIPLY_FLOATS(STORED, shared, own, products[j]);
                    }
                }

                float scores[4 * QUADS];
                float new_max = row_max;
                TANDEM_FOR (j, QUADS / 2) {
                    const float8 p = products[j];
                    const float each[8] = {p.s0, p.s1, p.s2, p.s3, p.s4, p.s5, p.s6, p.s7};
                    TANDEM_FOR (i, 8) {
                        const int key = first_key + block * 16 + ROW_OF_QUAD(2 * j + i / 4) + i % 4;
                        scores[8 * j + i] = SCORE_AT(each[i], y, key);
                        new_max = fmax(new_max, scores[8 * j + i]);
                    }
                }
                new_max = fmax(new_max, as_float(OTHER_HALF(as_uint(new_max))));
                const float origin = new_max == -INFINITY ? 0.0f : new_max;
                const float rescale = exp(row_max - origin);
                row_max = new_max;
                row_sum *= rescale;

                // The sum is of the rounded weights, so that they still add up to 1.
                uint words[2 * QUADS];
                TANDEM_FOR (i, 4 * QUADS) {
                    const uint weight = NARROW(STORED)(exp(scores[i] - origin) * WEIGHT_SCALE);
                    row_sum += WIDEN(STORED)(weight);
                    words[i / 2] = i % 2 == 0 ? weight : words[i / 2] | weight << 16;
                }
                const uint8 weights = all_weights(words);
                TANDEM_FOR (j, COLUMNS / SHARED_ROWS) {
                    const shared_t shared =
                        load_shared(value_tile, j * SHARED_ROWS, block, COLUMNS);
                    acc[j] = MULTIPLY_FLOATS(STORED, shared, weights, acc[j] * rescale);
                }
            }
        }

        const float other_sum = as_float(OTHER_HALF(as_uint(row_sum)));
        const float factor = normaliser(HALVES == 1 ? row_sum : row_sum + other_sum);
        global stored_t* line = output + (y * (index_t)output_strides.z + first_column);
        const int columns = y < queries ? VALUE_DIM - first_column : 0;
        bool finite = true;
        TANDEM_FOR (i, COLUMNS / HALVES / 4) {
            const float4 sums = i % 2 == 0 ? acc[i / 2].lo : acc[i / 2].hi;
            finite &= all(isfinite(sums));
            STORE4(STORED)(line + ROW_OF_QUAD(i), sums * factor, columns - ROW_OF_QUAD(i), true);
        }
        if (!finite && isfinite(factor)) {
            const Row row = ROW_OF(y, row_max, factor * WEIGHT_SCALE);
            for (int x = ROW_OF_QUAD(0); x < min(columns, COLUMNS); x += 4 * HALVES) {
                STORE4(STORED)(line + x, attend_directly(row, first_column + x, 4), 4, true);
            }
        }
    }
}
