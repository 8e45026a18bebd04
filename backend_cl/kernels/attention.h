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
    int filler;
} Masks;

#define MASKS(first_query)                                                                         \
    masks_at(POINTER(float, mask), POINTER(uchar, kept),                                           \
             (uint)batch % MASK_BATCH * (index_t)mask_strides.x + head * (index_t)mask_strides.y + \
                 (first_query) * (index_t)mask_strides.z,                                          \
             mask_strides.z)

static inline Masks masks_at(global const float* shifts, global const uchar* kept, index_t first,
                             index_t stride) {
    const Masks masks = {shifts + first, kept + first, stride, 1};
    return masks;
}

// Declares where a work-group's queries are, and the keys from `start` up to `keys` that they see.
#define FIND_QUERIES(items, count)                                              \
    const uint blocks = (QUERY_COUNT + (count) - 1) / (count);                  \
    const uint group = get_global_id(0) / (items);                              \
    const int first_query = group % blocks * (count);                           \
    const index_t head = group / blocks % HEADS;                                \
    const index_t batch = group / blocks / HEADS;                               \
    const int queries = QUERY_COUNT - first_query;                              \
    FIND_LENGTH(batch);                                                         \
    const int keys = min(first_query + (count) + causal_offset, key_count);     \
    const int start = FIRST_SEEN(first_query);                                  \
    global const stored_t* q =                                                  \
        HEAD(stored_t, query, head) + first_query * (index_t)query_strides.z;   \
    global const stored_t* k = HEAD(stored_t, key, head / HEADS_PER_KV);        \
    global const stored_t* v = HEAD(stored_t, value, head / HEADS_PER_KV);      \
    global stored_t* output =                                                   \
        HEAD(stored_t, output, head) + first_query * (index_t)output_strides.z; \
    const Masks masks = MASKS(first_query)

// The score of one of those queries, from its product with a key.
#define SCORE_AT(product, row, key)                                                       \
    (!((key) < keys && (row) < queries && IN_REACH(first_query + (row), key)) ? -INFINITY \
     : HAS_MASK ? masked(score_of(product, factors), masks, row, key)                     \
                : score_of(product, factors))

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
    Masks masks;
    index_t key_stride;
    index_t value_stride;
    int2 seen;  // The first key in its window, and the first past its causal limit.
    float2 factors;
    int has_mask;
    int row;
    int head_dim;
    float row_max;
    float factor;
    int filler;
} Row;

#define ROW_OF(row, row_max, factor)                                  \
    {q + (row) * (index_t)query_strides.z,                            \
     k,                                                               \
     v,                                                               \
     masks,                                                           \
     key_strides.z,                                                   \
     value_strides.z,                                                 \
     (int2)(FIRST_SEEN(first_query + (row)),                          \
            min(first_query + (row) + causal_offset + 1, key_count)), \
     factors,                                                         \
     HAS_MASK,                                                        \
     row,                                                             \
     HEAD_DIM,                                                        \
     row_max,                                                         \
     factor,                                                          \
     1}

static inline float plain_product(global const stored_t* query, global const stored_t* key,
                                  int head_dim) {
    float sum = 0.0f;
    UNROLL_BY(1)
    for (int d = 0; d < head_dim; ++d) {
        sum = TANDEM_MAD(WIDEN(STORED)(query[d]), WIDEN(STORED)(key[d]), sum);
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
        acc = TANDEM_MAD((float4)(weight),
                         LOAD4(STORED)(r.values + (key * r.value_stride + column), count, false),
                         acc);
    }
    return acc;
}

#endif
