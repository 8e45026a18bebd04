// Attention in 16 bits on tensor cores, with an online softmax. Each of a group's four warps takes
// 16 queries through blocks of 64 keys, which load as the block before is used. The weights are
// rounded to the stored type. DEPTH is a multiple of 16 that holds a key, and a value.
#include "attention.h"
#include "nvidia_ptx.h"

#define ITEMS 128
#define CHUNKS (DEPTH / 8)
#define PITCH (DEPTH * 2 + 16)  // It keeps eight rows on different banks.
#define TILE_BYTES (64 * PITCH)
#define MULTIPLY(sums, a, b0, b1) \
    MMA("m16n8k16.row.col.f32." PTX_TYPE(STORED) "." PTX_TYPE(STORED) ".f32", "+f", sums, a, b0, b1)

// A lane has two rows. Of each four sums, the first two are in one and the rest in the other.
#define FOR_ROWS UNROLL for (int r = 0; r < 2; ++r)

static inline void load_tile(uint tile, global const stored_t* from, index_t stride, int rows,
                             int depth) {
    UNROLL for (int pass = 0; pass < 64 * CHUNKS / ITEMS; ++pass) {
        const int row = (get_local_id(0) + pass * ITEMS) / CHUNKS;
        const int chunk = (get_local_id(0) + pass * ITEMS) % CHUNKS;
        start_copy(tile + row * PITCH + chunk * 16, from + (row * stride + chunk * 8), (row < rows) & (chunk * 8 < depth));
    }
}

static inline uint pair_of(float low, float high) {
    uint bits;
    asm("cvt.rn." PTX_TYPE(STORED) "x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

static inline float of_lane(float value, int flipped_bits) {
    float other;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(other) : "f"(value), "r"(flipped_bits));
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
    const uint blocks = (sizes.s2 + 63) / 64;
    const uint group = get_global_id(0) / ITEMS;
    const int first_query = group % blocks * 64;
    const index_t head = group / blocks % sizes.s0;
    const index_t batch = group / blocks / sizes.s0;
    const int queries = sizes.s2 - first_query;
    const int keys = clamp(first_query + 64 + sizes.s6, 1, sizes.s3);

    global const stored_t* q = HEAD(stored_t, query, head) + first_query * (index_t)query_strides.z;
    global const stored_t* k = HEAD(stored_t, key, head / sizes.s1);
    global const stored_t* v = HEAD(stored_t, value, head / sizes.s1);
    const Masks masks = MASKS(first_query);
    load_tile(tiles + 2 * TILE_BYTES, q, query_strides.z, queries, sizes.s4);
    load_tile(tiles, k, key_strides.z, keys, sizes.s4);
    load_tile(tiles + TILE_BYTES, v, value_strides.z, keys, sizes.s5);
    COMMIT_COPIES();
    AWAIT_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint4 held[DEPTH / 16];
    UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
        held[d] = load_matrices(tiles + 2 * TILE_BYTES + (warp_row + lane % 16) * PITCH + d * 32 + lane / 16 * 16);
    }

    float top[2] = {-INFINITY, -INFINITY};
    float total[2] = {0.0f, 0.0f};
    float sums[DEPTH / 2] = {0.0f};
    for (int first_key = 0; first_key < keys; first_key += 64) {
        const uint current = tiles + first_key / 64 % 2 * 2 * TILE_BYTES;
        AWAIT_COPIES(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        const int next = first_key + 64;
        if (next < keys) {
            const uint other = tiles + next / 64 % 2 * 2 * TILE_BYTES;
            load_tile(other, k + next * (index_t)key_strides.z, key_strides.z, keys - next, sizes.s4);
            load_tile(other + TILE_BYTES, v + next * (index_t)value_strides.z, value_strides.z, keys - next, sizes.s5);
            COMMIT_COPIES();
        }
        if (warp_row >= queries) {
            continue;
        }

        float scores[32] = {0.0f};
        UNROLL for (int j = 0; j < 4; ++j) {
            if (first_key + j * 16 < keys) UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
                const uint4 b = load_matrices(current + (j * 16 + lane % 8 + lane / 16 * 8) * PITCH + d * 32 + lane / 8 % 2 * 16);
                MULTIPLY(scores + j * 8, held[d], b.x, b.y);
                MULTIPLY(scores + j * 8 + 4, held[d], b.z, b.w);
            }
        }
        UNROLL for (int i = 0; i < 32; ++i) scores[i] *= scale;
        if (sizes.s7 || next > min(keys, first_query + sizes.s6 + 1)) {
            UNROLL for (int i = 0; i < 32; ++i) {
                const int row = y + i / 2 % 2 * 8;
                const int place = first_key + i / 4 * 8 + x + i % 2;
                const bool seen = (place < keys) & (place <= first_query + row + sizes.s6);
                scores[i] = !seen ? -INFINITY : sizes.s7 && row < queries ? masked(scores[i], masks, row, place) : scores[i];
            }
        }

        FOR_ROWS {
#define OWN(i) ((i) / 2 * 4 + r * 2 + (i) % 2)
            float new_top = top[r];
            UNROLL for (int i = 0; i < 16; ++i) new_top = fmax(new_top, scores[OWN(i)]);
            new_top = fmax(new_top, of_lane(new_top, 1));
            new_top = fmax(new_top, of_lane(new_top, 2));
            const float origin = new_top == -INFINITY ? 0.0f : new_top;
            const float shrink = scaled_exp(top[r] - origin, 0.0f);
            top[r] = new_top;
            total[r] *= shrink;
            UNROLL for (int i = 0; i < DEPTH / 4; ++i) sums[OWN(i)] *= shrink;
            // The weights are scaled up, so that small ones keep their digits in f16.
            UNROLL for (int i = 0; i < 16; ++i) {
                scores[OWN(i)] = scaled_exp(scores[OWN(i)] - origin, WEIGHT_SHIFT);
                total[r] += scores[OWN(i)];
            }
        }

        UNROLL for (int j = 0; j < 4; ++j) {
            private const float* w = scores + j * 8;
            const uint4 weights = (uint4)(pair_of(w[0], w[1]), pair_of(w[2], w[3]), pair_of(w[4], w[5]), pair_of(w[6], w[7]));
            if (first_key + j * 16 < keys) UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
                const uint4 b = load_matrices_transposed(current + TILE_BYTES + (j * 16 + lane % 16) * PITCH + d * 32 + lane / 16 * 16);
                MULTIPLY(sums + d * 8, weights, b.x, b.y);
                MULTIPLY(sums + d * 8 + 4, weights, b.z, b.w);
            }
        }
    }

    global stored_t* output = HEAD(stored_t, output, head) + first_query * (index_t)output_strides.z;
    FOR_ROWS {
        float whole = total[r] + of_lane(total[r], 1);
        whole += of_lane(whole, 2);
        const float factor = normaliser(whole);
        global stored_t* line = output + (y + r * 8) * (index_t)output_strides.z;
        const int columns = y + r * 8 < queries ? sizes.s5 : 0;
        float zero_if_finite = 0.0f;
        UNROLL for (int i = 0; i < DEPTH / 4; i += 2) {
            zero_if_finite = fma(sums[OWN(i)] + sums[OWN(i + 1)], 0.0f, zero_if_finite);
            if (i * 4 < columns) {
                *(global uint*)(line + i * 4 + x) = pair_of(sums[OWN(i)] * factor, sums[OWN(i + 1)] * factor);
            }
        }
        if (isnan(zero_if_finite) && isfinite(factor)) {
            const Row row = ROW_OF(y + r * 8, top[r], factor * (1 << WEIGHT_SHIFT));
            for (int column = x; column < columns; column += 8) {
                const float4 sums = attend_directly(row, column, 2);
                *(global uint*)(line + column) = pair_of(sums.x, sums.y);
            }
        }
    }
}
