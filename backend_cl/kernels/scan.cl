// Running results of FORMULA down the middle axis of [outer, length, inner]. A work-item takes a
// column.
#include "formulas.h"

// `sizes` is the length, inner, and the columns.
kernel void scan(BUFFER(input), BUFFER(output), long4 sizes) {
    const uindex_t column = get_global_id(0);
    if (column >= sizes.z) {
        return;
    }
    const uindex_t inner = sizes.y;
    index_t at = column / inner * (index_t)sizes.x * inner + column % inner;
    T total = IDENTITY;
    for (index_t term = 0; term < (index_t)sizes.x; ++term) {
        at += term == 0 ? 0 : inner;
        total = term == 0 ? POINTER(T, input)[at] : FORMULA(total, POINTER(T, input)[at]);
        POINTER(T, output)[at] = total;
    }
}
