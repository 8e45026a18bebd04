// Attention for one query (flash decoding), which is bound by the latency of reading the KV cache.
//
//                tile 0    tile 1    tile 2    tile 3     past the length
//              +---------+---------+---------+-----+ - - - - - - - - - - +
//    K and V   | split 0 | split 1 | split 0 |  1  |     never read      |   64 keys a tile
//              +---------+---------+---------+-----+ - - - - - - - - - - +
//                   |         |         |       |
//    SHARED heads  partial   partial   partial  partial  --> merged
//
// A work-group takes every `splits`th tile, for all the query heads that share it. A work-item
// first has one score, and then one quad of one head's values over a slice of the keys.
//
// The host defines these, and what attention.h needs:
//   ITEMS                              the work-group's size
//   SHARED                             its query heads
//   FIXED_HEAD_DIM, FIXED_VALUE_DIM    multiples of 8
//   LAST_MERGES                        whether the last work-group to finish merges the partials,
//                                      which needs PTX. Otherwise attention_merge.cl does
//   UPDATES                            whether new keys and values follow the queries in their row.
//                                      The work-group that will read them puts them in the cache
//   LANES, INTERLEAVED                 for rotary.h, if the queries and those keys are rotated
#include "attention_partials.h"

// `update` says whether each sequence has an offset, and has the pairs and the tables' shape.
#ifdef INTERLEAVED
#include "rotary.h"
#define UPDATE_PARAMETERS \
    , BUFFER(fault), int4 update, BUFFER(offsets), BUFFER(cosines), BUFFER(sines)
#define TABLE(name) (POINTER(float, name) + (uint)batch % update.z * update.w)
#define NEW_VALUES(x, d, rotates) \
    rotated(x, d, (rotates) ? update.y : 0, TABLE(cosines), TABLE(sines), update.w)
#else
#define LANES 4
#define NEW_VALUES(x, d, rotates) LOAD4(STORED)(x, 4, true)
#if UPDATES
#define UPDATE_PARAMETERS , BUFFER(fault), int4 update, BUFFER(offsets)
#else
#define UPDATE_PARAMETERS
#endif
#endif

#define SLICES (ITEMS >= 8 * SHARED * QUADS ? 8 : ITEMS >= 4 * SHARED * QUADS ? 4 : 2)
#define PITCH (TILE + 4)  // It keeps the heads on different banks.

GROUP_OF(ITEMS)
kernel void attention_decoding(ATTENTION_PARAMETERS, BUFFER(partials), int splits, uint matrices,
                               global uint* counters UPDATE_PARAMETERS) {
    local float8 queries[SHARED][FIXED_HEAD_DIM / 8 + 1];
    local float scores[SHARED][PITCH];
    local float weights[SHARED][PITCH];  // -1 for a key that is hidden.
    local float maxima[SHARED];
    local float4 sums[SLICES][SHARED][QUADS + 1];

    const int item = get_local_id(0);
    const uint group = get_global_id(0) / ITEMS;
    const int split = group / matrices;
    const index_t first_head = group % matrices * SHARED % HEADS;
    const index_t batch = group % matrices * SHARED / HEADS;
    FIND_TILES(batch);
    global stored_t* k = HEAD(stored_t, key, first_head / HEADS_PER_KV);
    global stored_t* v = HEAD(stored_t, value, first_head / HEADS_PER_KV);
#if UPDATES
    const long offset = POINTER(long, offsets)[batch * update.x];
    const bool fits = offset >= 0 && offset < CAPACITY;
    const int writer = offset >= start && offset < end ? (int)(offset - start) / TILE % splits : 0;
#endif
    for (int i = item * LANES; i < (SHARED + 2 * UPDATES) * FIXED_HEAD_DIM; i += ITEMS * LANES) {
        const int own = i / FIXED_HEAD_DIM;
        const int d = i % FIXED_HEAD_DIM;
        const index_t new_head = HEADS + (first_head + (own - SHARED) * HEADS) / SHARED;
        global const stored_t* x = own < SHARED
                                       ? HEAD(stored_t, query, first_head + own)
                                       : HEAD(stored_t, query, 0) + new_head * FIXED_HEAD_DIM;
        const float4 y = NEW_VALUES(x + d, d, own <= SHARED);
        if (own < SHARED) {
            TANDEM_LANES(float, values, y);
            TANDEM_FOR (lane, LANES) {
                ((local float*)queries[own])[d + lane] =
                    WIDEN(STORED)(NARROW(STORED)(values[lane]));
            }
        }
#if UPDATES
        if (own >= SHARED && split == writer && fits) {
            STORE4(STORED)((own == SHARED ? k : v) + ((index_t)offset * FIXED_HEAD_DIM + d), y,
                           LANES, LANES == 4);
        }
        if (!fits) *POINTER(long, fault) = offset;
#endif
    }

    for (int tile = split; tile < tiles; tile += splits) {
        const int first_key = start + tile * TILE;
        const int keys = min(end - first_key, TILE);
#if LAST_MERGES
        for (int i = item; i < keys * QUADS / 2; i += ITEMS) {
            prefetch_line(v + (first_key + i / (QUADS / 2)) * (index_t)value_strides.z +
                          i % (QUADS / 2) * 8);
        }
#endif
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        for (int i = item; i < SHARED * TILE; i += ITEMS) {
            const index_t head = first_head + i % SHARED;
            const int key_index = first_key + min(i / SHARED, keys - 1);
            float product = 0.0f;
            TANDEM_FOR (d, FIXED_HEAD_DIM / 8) {
                product = add_products8(
                    product, queries[i % SHARED][d],
                    LOAD8(STORED)(k + key_index * (index_t)key_strides.z + d * 8, 8, true));
            }
            float score = score_of(product, factors);
            bool hidden = i / SHARED >= keys;
            if (HAS_MASK) {
                const Masks masks = MASKS(0);
                score = masked(score, masks, 0, key_index);
                hidden |= is_hidden(masks.shifts[key_index]);
            }
            scores[i % SHARED][i / SHARED] = hidden ? -INFINITY : isnan(score) ? INFINITY : score;
            weights[i % SHARED][i / SHARED] = hidden ? -1.0f : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = item; i < SHARED * TILE; i += ITEMS) {
            float4 four = -INFINITY;
            TANDEM_FOR (j, TILE / 4) four = fmax(four, vload4(j, scores[i % SHARED]));
            const float tile_max = fmax(fmax(four.x, four.y), fmax(four.z, four.w));
            if (isfinite(tile_max)) {
                weights[i % SHARED][i / SHARED] += exp(scores[i % SHARED][i / SHARED] - tile_max);
            }
            if (i < SHARED) maxima[i] = tile_max;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = item; i < SLICES * SHARED * QUADS; i += ITEMS) {
            const int quad = i % QUADS;
            const int head = i / QUADS % SHARED;
            const int slice = i / QUADS / SHARED;
            float4 acc = 0.0f;
            float total = 0.0f;
            TANDEM_FOR (j, TILE / SLICES) {
                const int own = j * SLICES + slice;
                const float weight = weights[head][own];
                const float4 values = LOAD4(STORED)(
                    v + (first_key + min(own, keys - 1)) * (index_t)value_strides.z + quad * 4, 4,
                    true);
                acc = weight >= 0.0f ? TANDEM_MAD((float4)(weight / TILE), values, acc) : acc;
                total += fmax(weight, 0.0f);
            }
            sums[slice][head][quad] = acc;
            if (quad == 0) {
                sums[slice][head][QUADS] = (float4)(slice == 0 ? maxima[head] : 0, total, 0, 0);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = item; i < SHARED * (QUADS + 1); i += ITEMS) {
            const int head = i / (QUADS + 1);
            float4 sum = 0.0f;
            TANDEM_FOR (slice, SLICES) sum += sums[slice][head][i % (QUADS + 1)];
            PARTIALS_OF(first_head + head)[tile * (QUADS + 1) + i % (QUADS + 1)] = sum;
        }
    }

#if LAST_MERGES
    local bool is_last;
    const int workers = clamp(tiles, 1, splits);
    if (split >= workers) return;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (item == 0) is_last = workers == 1 || arrives_last(counters + group % matrices, workers);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (int i = item; is_last && i < SHARED * QUADS; i += ITEMS) {
        STORE_MERGED(first_head + i / QUADS, i % QUADS);
    }
#endif
}
