// [outer, length, inner] becomes [outer, count, inner]. A work-item moves one WORD.
#include "helpers.h"

// `sizes` is the length, inner, the count, and the output's words.
kernel void gather(BUFFER(input), BUFFER(indices), BUFFER(output), BUFFER(fault), int reports,
                   long4 sizes) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.w) {
        return;
    }
    const uindex_t inner = sizes.y;
    const uindex_t count = sizes.z;
    long index = POINTER(long, indices)[ELEMENTWISE ? at : at / inner % count];
    if (index < -sizes.x || index >= sizes.x) {
        // Any one of the bad indices will do.
        if (reports) *POINTER(long, fault) = index;
        index = 0;
    }
    const index_t row =
        at / inner / count * (index_t)sizes.x + (index_t)(index < 0 ? index + sizes.x : index);
    POINTER(WORD, output)[at] = POINTER(WORD, input)[row * inner + at % inner];
}
