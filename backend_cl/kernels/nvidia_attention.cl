// Flash attention in 16 bits, on NVIDIA's tensor cores by mma.sync.
//
//                          64 keys                     PADDED_DIM
//                       +-----------+                +-----------+
//            PADDED_DIM |    K^T    |        64 keys |     V     |    double-buffered by cp.async
//                       +-----------+                +-----------+
//   warp 0 +---+        +-----------+                +-----------+
//   warp 1 | Q |  --->  |  scores,  |  ----------->  |  accumu-  |    16 queries for each warp,
//   warp 2 |   |        |  then P   |                |  lators   |    all in registers
//   warp 3 +---+        +-----------+                +-----------+
//
// The softmax is online, and P is rounded to the stored type. Its row sums are its product with a
// matrix of ones. They are thus of the rounded weights, and the results are true means of V's rows.
//
// The host defines these, and what attention.h needs:
//   PADDED_DIM     a multiple of 16 that holds a key, and a value
//   STORED         f16 or bf16
//   WEIGHT_SHIFT   the power of two that P is scaled by
#include "attention.h"
#include "nvidia_ptx.h"

#define ITEMS 128
#define CHUNKS (PADDED_DIM / 8)
#define PITCH (PADDED_DIM * 2 + 16)  // It keeps eight rows on different banks.
#define TILE_BYTES (64 * PITCH)
#define MULTIPLY(acc, a, b0, b1) \
    MMA("m16n8k16.row.col.f32." PTX_TYPE(STORED) "." PTX_TYPE(STORED) ".f32", "+f", acc, a, b0, b1)

// A lane has two rows. Of each four accumulators, the first two are in one and the rest in the
// other.
#define OWN(i) ((i) / 2 * 4 + r * 2 + (i) % 2)

static inline void load_tile(uint tile, global const stored_t* from, index_t stride, int rows,
                             int head_dim) {
    TANDEM_FOR (pass, 64 * CHUNKS / ITEMS) {
        const int row = (get_local_id(0) + pass * ITEMS) / CHUNKS;
        const int chunk = (get_local_id(0) + pass * ITEMS) % CHUNKS;
        start_copy(tile + row * PITCH + chunk * 16, from + (row * stride + chunk * 8),
                   (row < rows) & (chunk * 8 < head_dim));
    }
}

static inline uint pair_of(float low, float high) {
    uint bits;
    asm("cvt.rn." PTX_TYPE(STORED) "x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

static inline float shuffle_xor(float value, int flipped_bits) {
    float other;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;"
                 : "=f"(other)
                 : "f"(value), "r"(flipped_bits));
    return other;
}

// e^x 2^shift.
static inline float scaled_exp(float x, float shift) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(fma(x, M_LOG2E_F, shift)));
    return power;
}

GROUP_OF(ITEMS)
kernel void nvidia_attention(ATTENTION_PARAMETERS) {
    // Keys and values, twice. The queries pass through the place of the second keys.
    local uint4 memory[4 * TILE_BYTES / 16];
    const uint tiles = LOCAL_ADDRESS(memory);
    const uint lane = get_local_id(0) % 32;
    const int warp_row = get_local_id(0) / 32 * 16;
    const int y = warp_row + lane / 4;
    const int x = lane % 4 * 2;
    const uint blocks = (QUERY_COUNT + 63) / 64;
    const uint group = get_global_id(0) / ITEMS;
    // With a causal limit the last queries take longest, so theirs start first.
    const int first_query = (blocks - 1 - group / HEADS % blocks) * 64;
    const index_t head = group % HEADS;
    const index_t batch = group / blocks / HEADS;
    const int queries = QUERY_COUNT - first_query;
    FIND_LENGTH(batch);
    const int keys = min(first_query + 64 + causal_offset, key_count);
    const int start = FIRST_SEEN(first_query) / 128 * 128;

    global const stored_t* q = HEAD(stored_t, query, head) + first_query * (index_t)query_strides.z;
    global const stored_t* k = HEAD(stored_t, key, head / HEADS_PER_KV);
    global const stored_t* v = HEAD(stored_t, value, head / HEADS_PER_KV);
    const Masks masks = MASKS(first_query);
    load_tile(tiles + 2 * TILE_BYTES, q, query_strides.z, queries, HEAD_DIM);
    load_tile(tiles, k + start * (index_t)key_strides.z, key_strides.z, keys - start, HEAD_DIM);
    load_tile(tiles + TILE_BYTES, v + start * (index_t)value_strides.z, value_strides.z,
              keys - start, VALUE_DIM);
    COMMIT_COPIES();
    AWAIT_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint4 q_fragments[PADDED_DIM / 16];
    TANDEM_FOR (d, PADDED_DIM / 16) {
        q_fragments[d] = load_matrices(tiles + 2 * TILE_BYTES + (warp_row + lane % 16) * PITCH +
                                       d * 32 + lane / 16 * 16);
    }

    const uint ones = pair_of(1.0f, 1.0f);
    float row_max[2] = {SINK(head), SINK(head)};
    float row_sum[4];
    TANDEM_FOR (i, 4) row_sum[i] = SINKS ? 1 << WEIGHT_SHIFT : 0;
    float acc[PADDED_DIM / 2] = {0.0f};
    for (int first_key = start; first_key < keys; first_key += 64) {
        const uint current = tiles + first_key / 64 % 2 * 2 * TILE_BYTES;
        AWAIT_COPIES(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        const int next = first_key + 64;
        if (next < keys) {
            const uint other = tiles + next / 64 % 2 * 2 * TILE_BYTES;
            load_tile(other, k + next * (index_t)key_strides.z, key_strides.z, keys - next,
                      HEAD_DIM);
            load_tile(other + TILE_BYTES, v + next * (index_t)value_strides.z, value_strides.z,
                      keys - next, VALUE_DIM);
            COMMIT_COPIES();
        }
        if (warp_row >= queries) {
            continue;
        }

        float scores[32] = {0.0f};
        TANDEM_FOR (j, 4) {
            if (first_key + j * 16 < keys) {
                TANDEM_FOR (d, PADDED_DIM / 16) {
                    const uint4 b =
                        load_matrices(current + (j * 16 + lane % 8 + lane / 16 * 8) * PITCH +
                                      d * 32 + lane / 8 % 2 * 16);
                    MULTIPLY(scores + j * 8, q_fragments[d], b.x, b.y);
                    MULTIPLY(scores + j * 8 + 4, q_fragments[d], b.z, b.w);
                }
            }
        }
        TANDEM_FOR (i, 32) scores[i] = score_of(scores[i], factors);
        if (HAS_MASK || WINDOWED || next > min(keys, first_query + causal_offset + 1)) {
            TANDEM_FOR (i, 32) {
                const int row = y + i / 2 % 2 * 8;
                const int key_index = first_key + i / 4 * 8 + x + i % 2;
                const bool seen = (key_index < keys) & IN_REACH(first_query + row, key_index);
                scores[i] = !seen                       ? -INFINITY
                            : HAS_MASK && row < queries ? masked(scores[i], masks, row, key_index)
                                                        : scores[i];
            }
        }

        TANDEM_FOR (r, 2) {
            float new_max = row_max[r];
            TANDEM_FOR (i, 16) new_max = fmax(new_max, scores[OWN(i)]);
            new_max = fmax(new_max, shuffle_xor(new_max, 1));
            new_max = fmax(new_max, shuffle_xor(new_max, 2));
            const float origin = new_max == -INFINITY ? 0.0f : new_max;
            const float rescale = scaled_exp(row_max[r] - origin, 0.0f);
            row_max[r] = new_max;
            TANDEM_FOR (i, 2) row_sum[OWN(i)] *= rescale;
            TANDEM_FOR (i, PADDED_DIM / 4) acc[OWN(i)] *= rescale;
            // The weights are scaled up, so that small ones keep their digits in f16.
            TANDEM_FOR (i, 16) scores[OWN(i)] = scaled_exp(scores[OWN(i)] - origin, WEIGHT_SHIFT);
        }

        TANDEM_FOR (j, 4) {
            const float* w = scores + j * 8;
            const uint4 weights = (uint4)(pair_of(w[0], w[1]), pair_of(w[2], w[3]),
                                          pair_of(w[4], w[5]), pair_of(w[6], w[7]));
            if (first_key + j * 16 < keys) {
                MULTIPLY(row_sum, weights, ones, ones);
                TANDEM_FOR (d, PADDED_DIM / 16) {
                    const uint4 b = load_matrices_transposed(current + TILE_BYTES +
                                                             (j * 16 + lane % 16) * PITCH + d * 32 +
                                                             lane / 16 * 16);
                    MULTIPLY(acc + d * 8, weights, b.x, b.y);
                    MULTIPLY(acc + d * 8 + 4, weights, b.z, b.w);
                }
            }
        }
    }

    global stored_t* output =
        HEAD(stored_t, output, head) + first_query * (index_t)output_strides.z;
    TANDEM_FOR (r, 2) {
        const float factor = normaliser(row_sum[OWN(0)]);
        global stored_t* line = output + (y + r * 8) * (index_t)output_strides.z;
        const int columns = y + r * 8 < queries ? VALUE_DIM : 0;
        float zero_if_finite = 0.0f;
        UNROLL
        for (int i = 0; i < PADDED_DIM / 4; i += 2) {
            zero_if_finite = fma(acc[OWN(i)] + acc[OWN(i + 1)], 0.0f, zero_if_finite);
            if (i * 4 < columns) {
                *(global uint*)(line + i * 4 + x) =
                    pair_of(acc[OWN(i)] * factor, acc[OWN(i + 1)] * factor);
            }
        }
        if (isnan(zero_if_finite) && isfinite(factor)) {
            const Row row = ROW_OF(y + r * 8, row_max[r], factor * (1 << WEIGHT_SHIFT));
            for (int column = x; column < columns; column += 8) {
                const float4 direct = attend_directly(row, column, 2);
                *(global uint*)(line + column) = pair_of(direct.x, direct.y);
            }
        }
    }
}
