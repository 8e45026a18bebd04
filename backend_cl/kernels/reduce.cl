// One stage of a reduction by FORMULA: [outer, length, inner] becomes [outer, parts, inner].
// With ITEMS defined, that many work-items make each result, from contiguous terms. Otherwise one
// does. Elements are stored as SOURCE_T and TARGET_T, which for 16-bit floats are of the kinds FROM
// and TO.
#include "formulas.h"
#include "group_reduce.h"
#include "storage.h"

#ifdef ITEMS
#define GROUP_SIZE GROUP_OF(GROUP)
#define WORKERS ITEMS
#else
#define GROUP_SIZE
#define WORKERS 1
#endif

// `sizes` is the length, inner, the terms in a part, and the parts.
GROUP_SIZE
kernel void reduce(BUFFER(input), BUFFER(output), long4 sizes, long results, long divisor) {
    const uindex_t result = get_global_id(0) / WORKERS;
    const index_t length = sizes.x;
    const uindex_t inner = sizes.y;
    const uindex_t parts = sizes.w;
    const index_t first = (index_t)(result / inner % parts) * (index_t)sizes.z;
    const index_t terms = result < results ? min((index_t)sizes.z, length - first) : 0;
    global const SOURCE_T* from =
        POINTER(SOURCE_T, input) +
        ((result / inner / parts * length + first) * inner + result % inner);

    T total = IDENTITY;
    UNROLL_BY(8)
    for (index_t term = get_global_id(0) % WORKERS; term < terms; term += WORKERS) {
        total = FORMULA(total, WIDEN(FROM)(from[term * inner]));
    }
#ifdef ITEMS
    local T scratch[GROUP];
    GROUP_REDUCE(total, FORMULA, scratch);
#endif
#ifndef UNSIGNED_T
    total /= (T)divisor;
#endif
    if (result < results && get_global_id(0) % WORKERS == 0) {
        POINTER(TARGET_T, output)[result] = NARROW(TO)(total);
    }
}
