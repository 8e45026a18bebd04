// Flash attention on NVIDIA's tensor cores by mma.sync.
//
//                          64 keys                    PADDED_VALUE
//                       +-----------+                +-----------+
//           PADDED_HEAD |    K^T    |        64 keys |     V     |    double-buffered by cp.async
//                       +-----------+                +-----------+
//   warp 0 +---+        +-----------+                +-----------+
//   warp 1 | Q |  --->  |  scores,  |  ----------->  |  accumu-  |    16 queries for each warp,
//   warp 2 |   |        |  then P   |                |  lators   |    all in registers
//   warp 3 +---+        +-----------+                +-----------+
//
// The softmax is online. The host defines these, and what attention.h needs:
//   PADDED_HEAD, PADDED_VALUE   the dimensions, rounded up to 32 bytes and to 16 elements
//   STORED, ELEMENT_BYTES       f16, bf16 or f32, and its size
//   PIECE_BYTES                 up to 16, in which all the rows are whole and aligned
//   WEIGHT_SHIFT                the power of two that P is scaled by
#include "nvidia_attention.h"

#define ITEMS 128
#define KEYS_BYTES (64 * KEY_PITCH)
#define BLOCK_BYTES (KEYS_BYTES + 64 * VALUE_PITCH)

// Copies 64 rows of `bytes`, with zeros past the `rows` and `columns` that exist.
static inline void load_tile(uint tile, const int bytes, global const stored_t* from,
                             index_t stride, int rows, int columns) {
    const uint pieces = bytes / PIECE_BYTES;
    UNROLL_BY(8)
    for (int pass = 0; pass < pieces / 2; ++pass) {
        const int row = ((uint)get_local_id(0) + pass * ITEMS) / pieces;
        const int byte = ((uint)get_local_id(0) + pass * ITEMS) % pieces * PIECE_BYTES;
        const uint to = tile + row * (bytes + 16) + byte;
        global const stored_t* piece = from + (row * stride + byte / ELEMENT_BYTES);
        const bool there = (row < rows) & (byte < columns * ELEMENT_BYTES);
#if PIECE_BYTES >= 4
        START_COPY(PIECE_BYTES, to, piece, there);
#else
        asm volatile("st.shared.b16 [%0], %1;" ::"r"(to), "h"((ushort)(there ? *piece : 0)));
#endif
    }
}

#define LOAD_BLOCK(place, first)                                                       \
    load_tile(place, KEY_BYTES, k + (first) * (index_t)key_strides.z, key_strides.z,   \
              keys - (first), HEAD_DIM);                                               \
    load_tile(place + KEYS_BYTES, VALUE_BYTES, v + (first) * (index_t)value_strides.z, \
              value_strides.z, keys - (first), VALUE_DIM);                             \
    COMMIT_COPIES()

// Stores two neighbours, of which `count` exist.
static inline void store_pair(global stored_t* to, float first, float second, int count) {
    if (PIECE_BYTES == ELEMENT_BYTES) {
        STORE4(STORED)(to, (float4)(first, second, 0.0f, 0.0f), min(count, 2), false);
    } else if (count > 0) {
#if ELEMENT_BYTES == 2
        *(global uint*)to = pair_of(first, second);
#else
        *(global float2*)to = (float2)(first, second);
#endif
    }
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
    local uint4 memory[2 * BLOCK_BYTES / 16];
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
    AWAIT_EARLIER_LAUNCHES();
    FIND_LENGTH(batch);
    const int keys = min(first_query + 64 + causal_offset, key_count);
    const int start = FIRST_SEEN(first_query) / 128 * 128;

    global const stored_t* q = HEAD(stored_t, query, head) + first_query * (index_t)query_strides.z;
    global const stored_t* k = HEAD(stored_t, key, head / HEADS_PER_KV);
    global const stored_t* v = HEAD(stored_t, value, head / HEADS_PER_KV);
    const Masks masks = MASKS(first_query);
    load_tile(tiles + BLOCK_BYTES, KEY_BYTES, q, query_strides.z, queries, HEAD_DIM);
    LOAD_BLOCK(tiles, start);
    AWAIT_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint4 q_fragments[SLICES];
    TANDEM_FOR (d, SLICES) {
        q_fragments[d] = load_matrices(tiles + BLOCK_BYTES + (warp_row + lane % 16) * KEY_PITCH +
                                       d * 32 + lane / 16 * 16);
    }

    float row_max[2] = {SINK(head), SINK(head)};
    float row_sum[4];
    TANDEM_FOR (i, 4) row_sum[i] = SINKS ? 1 << WEIGHT_SHIFT : 0;
    float acc[PADDED_VALUE / 2] = {0.0f};
    for (int first_key = start; first_key < keys; first_key += 64) {
        const uint current = tiles + first_key / 64 % 2 * BLOCK_BYTES;
        AWAIT_COPIES(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        const int next = first_key + 64;
        if (next < keys) {
            LOAD_BLOCK(tiles + next / 64 % 2 * BLOCK_BYTES, next);
        }
        if (warp_row >= queries) {
            continue;
        }

        float scores[32] = {0.0f};
        multiply_keys(scores, q_fragments, current, keys - first_key);
#define ROW_AT(i) (y + (i) / 2 % 2 * 8)
#define KEY_AT(i) (first_key + (i) / 4 * 8 + x + (i) % 2)
#define LAST_ROW_AT(i) min(ROW_AT(i), queries - 1)
#define LAST_KEY_AT(i) min(KEY_AT(i), keys - 1)
#if ELEMENT_BYTES == 4
        // An infinity has no low part.
        float zero_if_finite = 0.0f;
        TANDEM_FOR (i, 32) zero_if_finite = fma(scores[i], 0.0f, zero_if_finite);
        if (isnan(zero_if_finite)) {
            TANDEM_FOR (i, 32) {
                scores[i] = plain_product(q + LAST_ROW_AT(i) * (index_t)query_strides.z,
                                          k + LAST_KEY_AT(i) * (index_t)key_strides.z, HEAD_DIM);
            }
        }
#endif
        TANDEM_FOR (i, 32) scores[i] = score_of(scores[i], factors);
        if (HAS_MASK) {
            TANDEM_FOR (i, 32) scores[i] = masked(scores[i], masks, LAST_ROW_AT(i), LAST_KEY_AT(i));
        }
        if (WINDOWED || next > min(keys, first_query + causal_offset + 1)) {
            TANDEM_FOR (i, 32) {
                const bool seen = (KEY_AT(i) < keys) & IN_REACH(first_query + ROW_AT(i), KEY_AT(i));
                scores[i] = seen ? scores[i] : -INFINITY;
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
            TANDEM_FOR (i, PADDED_VALUE / 4) acc[OWN(i)] *= rescale;
            // The weights are scaled up, so that small ones keep their digits in f16.
            TANDEM_FOR (i, 16) scores[OWN(i)] = scaled_exp(scores[OWN(i)] - origin, WEIGHT_SHIFT);
        }

        multiply_values(acc, row_sum, scores, current + KEYS_BYTES, keys - first_key);
    }

    global stored_t* output =
        HEAD(stored_t, output, head) + first_query * (index_t)output_strides.z;
    TANDEM_FOR (r, 2) {
        const float factor = normaliser(row_sum[OWN(0)]);
        global stored_t* line = output + (y + r * 8) * (index_t)output_strides.z;
        const int columns = y + r * 8 < queries ? VALUE_DIM : 0;
        float zero_if_finite = 0.0f;
        UNROLL
        for (int i = 0; i < PADDED_VALUE / 4; i += 2) {
            zero_if_finite = fma(acc[OWN(i)] + acc[OWN(i + 1)], 0.0f, zero_if_finite);
            store_pair(line + i * 4 + x, acc[OWN(i)] * factor, acc[OWN(i + 1)] * factor,
                       columns - i * 4 - x);
        }
        if (isnan(zero_if_finite) && isfinite(factor)) {
            const Row row = ROW_OF(y + r * 8, row_max[r], factor * (1 << WEIGHT_SHIFT));
            for (int column = x; column < columns; column += 8) {
                const float4 direct = attend_directly(row, column, min(columns - column, 2));
                store_pair(line + column, direct.x, direct.y, columns - column);
            }
        }
    }
}
