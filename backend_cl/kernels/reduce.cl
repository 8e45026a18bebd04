// One stage of a reduction by FORMULA: [outer, length, inner] becomes [outer, parts, inner].
//
//      ALONG rows (inner is 1)                 down columns
//      +----+----+----+----+----+--            +----+----+----+--
//      |  0 |  1 |  2 |  3 |  0 |              |  0 |  1 |  2 |        A cell is a packet, with the
//      +----+----+----+----+----+--            +----+----+----+--      number of the work-item that
//      |  4 |  5 |  6 |  7 |  4 |              |  8 |  9 | 10 |        reads it.
//
// The host defines these:
//   GROUP, ITEMS         the work-group's size, and how many of its work-items share a result
//   LANES                the elements in a packet, which is 4 only for floats
//   IN_PARTS             whether there is more than one part
//   SOURCE_T, TARGET_T   the stored types, which for 16-bit floats are of the kinds FROM and TO
#include "formulas.h"
#include "group_reduce.h"
#include "hooks.h"

#define ACROSS (GROUP / ITEMS)
#define RESULTS (ALONG ? 1 : LANES)

// `sizes` is the length, inner, the terms in a part, and the parts.
#if ITEMS > 1
GROUP_OF(GROUP)
#endif
kernel void reduce(HOOK_PARAMETERS BUFFER(input), BUFFER(output), long4 sizes, long results,
                   long divisor) {
    FIND_HOOKS();
    const uindex_t item = get_global_id(0);
    const uint worker = ALONG ? ROW_LANE : item % GROUP / ACROSS;
    const uindex_t result =
        (ALONG || ITEMS == 1 ? item / ITEMS : item / GROUP * ACROSS + item % ACROSS) * RESULTS;
    const index_t length = sizes.x;
    const uindex_t inner = ALONG ? 1 : sizes.y;
    const uindex_t parts = IN_PARTS ? sizes.w : 1;
    const index_t first = (index_t)(result / inner % parts) * (index_t)sizes.z;
    const index_t terms = result < results ? min((index_t)sizes.z, length - first) : 0;
    const index_t start = (result / inner / parts * length + first) * inner + result % inner;
    global const SOURCE_T* input = POINTER(SOURCE_T, input);

    T totals[LANES];
    TANDEM_FOR (l, LANES) totals[l] = IDENTITY;
    UNROLL_BY(AT_ONCE)
    for (index_t term = worker * (LANES / RESULTS); term < terms; term += ITEMS * LANES / RESULTS) {
#if LANES == 4
        const float4 x = LOAD_INPUT(&hooks, FROM, input, start + term * inner, 4, true);
        TANDEM_LANES(T, packet, x);
#else
        T packet[1];
        packet[0] = INPUT_ELEMENT(&hooks, FROM, input, start + term * inner);
#endif
        TANDEM_FOR (l, LANES) totals[l] = FORMULA(totals[l], packet[l]);
    }
#if LANES > RESULTS
    totals[0] = FORMULA(FORMULA(totals[0], totals[1]), FORMULA(totals[2], totals[3]));
#endif

#if ITEMS > 1 && ALONG
    local T scratch[GROUP];
    GROUP_REDUCE(T, totals[0], FORMULA, scratch);
#elif ITEMS > 1
    local T scratch[RESULTS][GROUP];
    const int own = get_local_id(0);
    for (int span = ITEMS / 2; span > 0; span /= 2) {
        TANDEM_FOR (l, RESULTS) {
            if (worker >= span && worker < 2 * span) scratch[l][own] = totals[l];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        TANDEM_FOR (l, RESULTS) {
            if (worker < span) totals[l] = FORMULA(totals[l], scratch[l][own + span * ACROSS]);
        }
    }
#endif
    TANDEM_FOR (l, RESULTS) {
#ifndef UNSIGNED_T
        totals[l] /= (T)divisor;
#endif
        if (result < results && worker == 0) {
            POINTER(TARGET_T, output)[result + l] = NARROW(TO)(totals[l]);
        }
    }
}
