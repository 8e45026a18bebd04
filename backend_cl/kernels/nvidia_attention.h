// A warp's two products in nvidia_attention.cl, for a block of 64 keys. f32 is split for 3xTF32.
#include "attention.h"
#include "nvidia_ptx.h"

// A row in local memory. Its padding keeps eight rows on different banks.
#define KEY_BYTES (PADDED_HEAD * ELEMENT_BYTES)
#define VALUE_BYTES (PADDED_VALUE * ELEMENT_BYTES)
#define KEY_PITCH (KEY_BYTES + 16)
#define VALUE_PITCH (VALUE_BYTES + 16)
#define SLICES (KEY_BYTES / 32)  // Of a key, one for each instruction.

// A lane has two rows. Of each four accumulators, the first two are in one and the rest in the
// other.
#define OWN(i) ((i) / 2 * 4 + r * 2 + (i) % 2)

#if ELEMENT_BYTES == 2
#define MMA_FORM "m16n8k16.row.col.f32." PTX_TYPE(STORED) "." PTX_TYPE(STORED) ".f32"
#else
#define MMA_FORM "m16n8k8.row.col.f32.tf32.tf32.f32"
#endif
#define MULTIPLY(acc, a, b0, b1) MMA(MMA_FORM, "+f", acc, a, b0, b1)

static inline float shuffle_xor(float value, int flipped_bits) {
    float other;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;"
                 : "=f"(other)
                 : "f"(value), "r"(flipped_bits));
    return other;
}

// One slice of 16 keys.
static inline uint4 key_fragments(uint tile, int first, int slice) {
    const uint lane = get_local_id(0) % 32;
    return load_matrices(tile + (first + lane % 8 + lane / 16 * 8) * KEY_PITCH + slice * 32 +
                         lane / 8 % 2 * 16);
}

#if ELEMENT_BYTES == 2

static inline uint pair_of(float low, float high) {
    uint bits;
    asm("cvt.rn." PTX_TYPE(STORED) "x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

static inline void multiply_keys(private float* scores, private const uint4* queries, uint tile,
                                 int keys) {
    TANDEM_FOR (j, 4) {
        if (j * 16 < keys) {
            TANDEM_FOR (d, SLICES) {
                const uint4 b = key_fragments(tile, j * 16, d);
                MULTIPLY(scores + j * 8, queries[d], b.x, b.y);
                MULTIPLY(scores + j * 8 + 4, queries[d], b.z, b.w);
            }
        }
    }
}

// The weights are rounded to the stored type, and their row sums are their product with a matrix of
// ones. So the results are true means of V's rows.
static inline void multiply_values(private float* acc, private float* row_sum,
                                   private const float* scores, uint tile, int keys) {
    const uint lane = get_local_id(0) % 32;
    const uint ones = pair_of(1.0f, 1.0f);
    TANDEM_FOR (j, 4) {
        const float* w = scores + j * 8;
        const uint4 weights = (uint4)(pair_of(w[0], w[1]), pair_of(w[2], w[3]), pair_of(w[4], w[5]),
                                      pair_of(w[6], w[7]));
        if (j * 16 < keys) {
            MULTIPLY(row_sum, weights, ones, ones);
            TANDEM_FOR (d, PADDED_VALUE / 16) {
                const uint4 b = load_matrices_transposed(tile + (j * 16 + lane % 16) * VALUE_PITCH +
                                                         d * 32 + lane / 16 * 16);
                MULTIPLY(acc + d * 8, weights, b.x, b.y);
                MULTIPLY(acc + d * 8 + 4, weights, b.z, b.w);
            }
        }
    }
}

#else

static inline uint4 high_of(uint4 x) { return (x + 0x1000u) & 0xffffe000u; }
static inline uint4 low_of(uint4 x) { return as_uint4(as_float4(x) - as_float4(high_of(x))); }

// Tensor cores truncate what they add to an accumulator, so the small products have their own.
#define MULTIPLY_PARTS(large, small, a, b, pair)                      \
    MULTIPLY(small, low_of(a), high_of(b).pair.x, high_of(b).pair.y); \
    MULTIPLY(small, high_of(a), low_of(b).pair.x, low_of(b).pair.y);  \
    MULTIPLY(large, high_of(a), high_of(b).pair.x, high_of(b).pair.y)

static inline void multiply_keys(private float* scores, private const uint4* queries, uint tile,
                                 int keys) {
    TANDEM_FOR (j, 4) {
        if (j * 16 < keys) {
            float small[8] = {0.0f};
            TANDEM_FOR (d, SLICES) {
                const uint4 b = key_fragments(tile, j * 16, d);
                MULTIPLY_PARTS(scores + j * 8, small, queries[d], b, lo);
                MULTIPLY_PARTS(scores + j * 8 + 4, small + 4, queries[d], b, hi);
            }
            TANDEM_FOR (i, 8) scores[j * 8 + i] += small[i];
        }
    }
}

static inline uint load_local(uint from) {
    uint word;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(from));
    return word;
}

// A lane has the weights of keys 2 t and 2 t + 1, which take the places t and t + 4 along K.
static inline void multiply_values(private float* acc, private float* row_sum,
                                   private const float* scores, uint tile, int keys) {
    const uint lane = get_local_id(0) % 32;
    TANDEM_FOR (r, 2) {
        float sum = 0.0f;
        TANDEM_FOR (i, 16) sum += scores[OWN(i)];
        sum += shuffle_xor(sum, 1);
        row_sum[OWN(0)] += sum + shuffle_xor(sum, 2);
    }
    TANDEM_FOR (d, PADDED_VALUE / 16) {
        float large[8] = {0.0f};
        float small[8] = {0.0f};
        TANDEM_FOR (j, 8) {
            if (j >= 2 && j / 2 * 16 >= keys) continue;
            const float* w = scores + j * 4;
            const uint4 weights = as_uint4((float4)(w[0], w[2], w[1], w[3]));
            const uint at = tile + (j * 8 + lane % 4 * 2) * VALUE_PITCH + d * 64 + lane / 4 * 4;
            const uint4 b = (uint4)(load_local(at), load_local(at + VALUE_PITCH),
                                    load_local(at + 32), load_local(at + VALUE_PITCH + 32));
            MULTIPLY_PARTS(large, small, weights, b, lo);
            MULTIPLY_PARTS(large + 4, small + 4, weights, b, hi);
        }
        TANDEM_FOR (i, 8) acc[d * 8 + i] += large[i] + small[i];
    }
}

#endif
