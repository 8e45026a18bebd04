// A decoder's GEMV on quantised weights, which are [n][k]. Decoding them costs as much as reading
// them, so x is made ready once for the work-group, in local memory, while they are on their way.
//
//               items 0 to 31                     items 32 to 63
//          +----+----+----+----+----+-- --+----+----+----+-- --+
//       x  |UNIT|    |    |    |    |     |    |    |    |     |     one CHUNK of K
//          +----+----+----+----+----+-- --+----+----+----+-- --+
//   row 0  |  0 |  1 |  2 |  3 |  0 | ... |  3 | 32 | 33 | ... |     A work-item has STEPS_AT_ONCE
//   row 1  |  4 |  5 |  6 |  7 |  4 | ... |  7 | 36 | 37 | ... |     units of every eighth row
//    ...   +----+----+----+----+----+-- --+----+----+----+-- --+     of W, and of G.
//   row 8  |  0 |  1 |  2 |  3 |  0 | ... |  3 | 32 | 33 | ... |
//
// The host defines these, and what projection.h and blocks.h need:
//   STEPS_AT_ONCE   the units of a row that a work-item has in one chunk
//   INT8            whether activations are rounded to int8
//   UNITS_BY_PTX    whether units are multiplied by nvidia_units.h, and not by block_units.h
#include "blocks.h"
#include "projection.h"

#define UNIT (BLOCK < 32 ? BLOCK : 32)
#define UNIT_WORDS (UNIT / WORD_CODES)
#define ROW_LANES (ITEMS < 8 ? ITEMS : 8)
#define K_LANES (ITEMS / ROW_LANES < 4 ? ITEMS / ROW_LANES : 4)
#define SLOTS (ITEMS / ROW_LANES)  // The work-items that share a row.
#define OWN_ROWS (PRODUCTS / ROW_LANES)
#define CHUNK (SLOTS * STEPS_AT_ONCE * UNIT)
#define EIGHTS (CHUNK / 8)
#define BLOCK_EIGHTS ((BLOCK < CHUNK ? BLOCK : CHUNK) / 8)
#define OWN_EIGHTS ((EIGHTS + ITEMS - 1) / ITEMS)
#define FOR_OWN_EIGHTS(i, e)   \
    TANDEM_FOR (i, OWN_EIGHTS) \
        for (int e = item + i * ITEMS, once = EIGHTS % ITEMS == 0 || e < EIGHTS; once; once = false)

// One unit of one row of weights.
typedef struct {
    uint words[UNIT_WORDS];
    float scale;
    float zero;
} Weights;

// Each defines a Unit of x, `stage_eight` to fill it, and `multiply_units` to meet two rows'
// weights.
#if UNITS_BY_PTX
#include "nvidia_units.h"
#else
#include "block_units.h"
#endif

static inline Weights load_weights(global const uint* words, float scale, float zero) {
    Weights w;
    w.scale = scale;
    w.zero = zero;
#if UNIT_WORDS >= 4
    TANDEM_FOR (i, UNIT_WORDS / 4) {
        const uint4 four = ((global const uint4*)words)[i];
        w.words[4 * i] = four.x;
        w.words[4 * i + 1] = four.y;
        w.words[4 * i + 2] = four.z;
        w.words[4 * i + 3] = four.w;
    }
#else
    TANDEM_FOR (i, UNIT_WORDS) w.words[i] = words[i];
#endif
    return w;
}

#define LOAD_WEIGHTS(name, unit)                            \
    load_weights(POINTER(uint, name) + (unit) * UNIT_WORDS, \
                 SCALE_OF(name, (unit) / (BLOCK / UNIT)), ZERO_OF(name, (unit) / (BLOCK / UNIT)))

GROUP_OF(ITEMS)
kernel void block_projection(PROJECTION_PARAMETERS(BLOCK_PARAMETERS)) {
    local Unit units[CHUNK / UNIT];
    local uint maxima[INT8 ? EIGHTS : 1];
    // Each work-item's accumulators and its sum of squares, and then their totals.
    local float partial[SLOTS + 1][PRODUCTS + ROW_LANES] __attribute__((aligned(16)));
    FIND_PLACE();
    const uint row_lane = (uint)item / K_LANES % ROW_LANES;
    const uint team = (uint)item / K_LANES / ROW_LANES;
    const uint first_unit = team * STEPS_AT_ONCE * K_LANES + (uint)item % K_LANES;
    const uint row_units = (uint)sizes.w / UNIT;

    float acc[OWN_ROWS];
    TANDEM_FOR (i, OWN_ROWS) acc[i] = 0.0f;
    float squares = 0.0f;
    UNROLL_BY(1)
    for (int first = 0; first < k; first += CHUNK) {
        Weights weights[STEPS_AT_ONCE][OWN_ROWS];
        TANDEM_FOR (step, STEPS_AT_ONCE) {
            const uint own = min((uint)first / UNIT + first_unit + step * K_LANES, row_units - 1);
            TANDEM_FOR (i, COLUMNS / ROW_LANES) {
                const index_t column = first_column + row_lane + i * ROW_LANES;
                const uindex_t unit = (uindex_t)min(column, n - 1) * row_units + own;
                weights[step][i] = LOAD_WEIGHTS(w, unit);
#ifdef GATE
                weights[step][COLUMNS / ROW_LANES + i] = LOAD_WEIGHTS(g, unit);
#endif
            }
        }

        float8 values[OWN_EIGHTS];
        FOR_OWN_EIGHTS(i, e) values[i] = LOAD_X(first + 8 * e, squares);
#if INT8
        FOR_OWN_EIGHTS(i, e) {
            uint largest = largest_bits(0, values[i]);
            float unused = 0.0f;
            for (int at = 8 * e; BLOCK > CHUNK && at < BLOCK; at += CHUNK) {
                largest = largest_bits(largest, LOAD_X(first / BLOCK * BLOCK + at, unused));
            }
            maxima[e] = largest;
        }
#endif
        if (INT8 || first > 0) barrier(CLK_LOCAL_MEM_FENCE);
        FOR_OWN_EIGHTS(i, e) {
            uint largest = 0;
            for (int j = 0; INT8 && j < BLOCK_EIGHTS; ++j) {
                largest = max(largest, maxima[(uint)e / BLOCK_EIGHTS * BLOCK_EIGHTS + j]);
            }
            stage_eight(units + (uint)e / (UNIT / 8), (uint)e % (UNIT / 8), values[i],
                        int8_factors(largest));
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        TANDEM_FOR (step, STEPS_AT_ONCE) {
            const uint own = first_unit + step * K_LANES;
            const bool exists = (uint)first / UNIT + own < row_units;
            TANDEM_FOR (i, OWN_ROWS / 2) {
                const Weights* pair = weights[step] + 2 * i;
                const float2 sums = multiply_units(pair, units + own, row_lane);
                acc[2 * i] = exists ? TANDEM_MAD(sums.x, pair[0].scale, acc[2 * i]) : acc[2 * i];
                acc[2 * i + 1] =
                    exists ? TANDEM_MAD(sums.y, pair[1].scale, acc[2 * i + 1]) : acc[2 * i + 1];
            }
        }
    }

    local float* own = partial[team * K_LANES + (uint)item % K_LANES] + row_lane;
    TANDEM_FOR (i, OWN_ROWS) own[i * ROW_LANES] = acc[i];
    own[PRODUCTS] = squares;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < PRODUCTS + NORM * ROW_LANES; i += ITEMS) {
        float sums[4];
        TANDEM_FOR (j, 4) sums[j] = 0.0f;
        TANDEM_FOR (slot, SLOTS) sums[slot % 4] += partial[slot][i];
        partial[SLOTS][i] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    local const float* totals = partial[SLOTS];
    FOR_OWN_QUADS(q, i) {
        squares = 0.0f;
        TANDEM_FOR (j, NORM * ROW_LANES) squares += totals[PRODUCTS + j];
        STORE_PROJECTED(q, i, vload4(0, totals + i), vload4(0, totals + PRODUCTS - COLUMNS + i),
                        squares);
    }
}
