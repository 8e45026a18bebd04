// What the attention kernels share: their parameters, and the rules for masks, infinities and NaN.
// RULE is an Attention::Rule. KEPT, SINKS and LENGTHS say whether there are those tensors, and
// WINDOWED and CAPPED whether there is a window and a soft cap.
#ifndef TANDEM_ATTENTION_H
#define TANDEM_ATTENTION_H

#include "storage.h"

#define HIDE 0
#define UNFUSED 1
#define NAN_TO_ZERO 2

#define ATTENTION_PARAMETERS                                                              \
    TENSOR(query), TENSOR(key), TENSOR(value), TENSOR(mask), BUFFER(kept), BUFFER(sinks), \
        BUFFER(lengths), TENSOR(output), int8 sizes, int4 more_sizes, float2 factors
#define HEADS sizes.s0
#define HEADS_PER_KV sizes.s1  // The query heads that share one head of keys and values.
#define QUERY_COUNT sizes.s2
#define CAPACITY sizes.s3
#define HEAD_DIM sizes.s4
#define VALUE_DIM sizes.s5
#define HAS_MASK sizes.s7
#define WINDOW more_sizes.x
#define MASK_BATCH more_sizes.z

// Declares how many keys a sequence has. Its query i sees those up to i plus `causal_offset`.
#define FIND_LENGTH(batch)                                                                       \
    const int key_count =                                                                        \
        LENGTHS ? (int)clamp(POINTER(long, lengths)[(batch) * more_sizes.y], 0L, (long)CAPACITY) \
                : CAPACITY;                                                                      \
    const int causal_offset = sizes.s6 - (CAPACITY - key_count)

#define FIRST_SEEN(query) (WINDOWED ? max((query) + causal_offset + 1 - WINDOW, 0) : 0)
#define IN_REACH(query, key) (((key) <= (query) + causal_offset) & ((key) >= FIRST_SEEN(query)))
#define SINK(head) (SINKS ? POINTER(float, sinks)[head] : -INFINITY)

// `factors` is the scale and the soft cap.
static inline float score_of(float product, float2 factors) {
    return CAPPED ? tanh(product * factors.x / factors.y) * factors.y : product * factors.x;
}

// The start of one head. `strides` is the batch's, the head's and the token's.
#define HEAD(type, name, head) \
    (POINTER(type, name) + (batch * (index_t)name##_strides.x + (head) * (index_t)name##_strides.y))

// A work-group's rows of the mask.
typedef struct {
    global const float* shifts;
    global const uchar* kept;
    index_t stride;
} Masks;

#define MASKS(first_query)                                                                         \
    masks_at(POINTER(float, mask), POINTER(uchar, kept),                                           \
             (uint)batch % MASK_BATCH * (index_t)mask_strides.x + head * (index_t)mask_strides.y + \
                 (first_query) * (index_t)mask_strides.z,                                          \
             mask_strides.z)

static inline Masks masks_at(global const float* shifts, global const uchar* kept, index_t first,
                             index_t stride) {
    const Masks masks = {shifts + first, kept + first, stride};
    return masks;
}

static inline bool is_hidden(float shift) { return RULE == HIDE && shift == -INFINITY; }

static inline float masked(float score, Masks masks, int row, int key) {
    const index_t at = row * masks.stride + key;
    const float shift = masks.shifts[at];
    return is_hidden(shift) || (KEPT && !masks.kept[at]) ? shift : score + shift;
}

// What a row's accumulators are multiplied by, given the total of its weights.
static inline float normaliser(float row_sum) {
    return RULE == NAN_TO_ZERO && !(row_sum > 0.0f) ? 0.0f
           : RULE == HIDE && row_sum == 0.0f        ? 0.0f
                                                    : 1.0f / row_sum;
}

// One query's softmax, and what is needed to apply it again.
typedef struct {
    global const stored_t* query;
    global const stored_t* keys;
    global const stored_t* values;
    index_t key_stride;
    index_t value_stride;
    Masks masks;
    bool has_mask;
    int row;
    int2 seen;  // The first key in its window, and the first past its causal limit.
    int head_dim;
    float2 factors;
    float row_max;
    float factor;
} Row;

#define ROW_OF(row, row_max, factor)                                  \
    {q + (row) * (index_t)query_strides.z,                            \
     k,                                                               \
     v,                                                               \
     key_strides.z,                                                   \
     value_strides.z,                                                 \
     masks,                                                           \
     HAS_MASK,                                                        \
     row,                                                             \
     (int2)(FIRST_SEEN(first_query + (row)),                          \
            min(first_query + (row) + causal_offset + 1, key_count)), \
     HEAD_DIM,                                                        \
     factors,                                                         \
     row_max,                                                         \
     factor}

static inline float plain_product(global const stored_t* query, global const stored_t* key,
                                  int head_dim) {
    float sum = 0.0f;
    UNROLL_BY(1)
    for (int d = 0; d < head_dim; ++d) {
        sum = fma(WIDEN(STORED)(query[d]), WIDEN(STORED)(key[d]), sum);
    }
    return sum;
}

// Up to four outputs by a plain loop, for a row whose accumulators are not finite. Those take in
// hidden values at a weight of 0, and can overflow before they are normalised.
static inline float4 attend_directly(Row r, int column, int count) {
    float4 acc = 0.0f;
    for (int key = r.seen.x; key < r.seen.y; ++key) {
        if (r.has_mask && is_hidden(r.masks.shifts[r.row * r.masks.stride + key])) {
            continue;
        }
        float score =
            score_of(plain_product(r.query, r.keys + key * r.key_stride, r.head_dim), r.factors);
        score = r.has_mask ? masked(score, r.masks, r.row, key) : score;
        const float weight =
            r.factor == 0.0f ? 0.0f : exp(fmin(score - r.row_max, 0.0f)) * r.factor;
        acc = fma((float4)(weight),
                  LOAD4(STORED)(r.values + (key * r.value_stride + column), count, false), acc);
    }
    return acc;
}

#endif
