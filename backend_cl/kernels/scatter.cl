// A work-item makes one element of the output. It finds its row's updates among the sorted indices
// and applies FORMULA to them in order, so no two work-items ever write one position.
#include "formulas.h"

#define formula_replace(old, update) (update)

// `order` sorts the indices. `sizes` is the columns, the updates, and the output's elements.
kernel void scatter(BUFFER(input), BUFFER(indices), BUFFER(updates), BUFFER(order), BUFFER(output),
                    long4 sizes) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.z) {
        return;
    }
    const uindex_t columns = sizes.x;
    const index_t count = sizes.y;
    const long row = at / columns;
    global const long* rows = POINTER(long, indices);
    global const long* sorted = POINTER(long, order);

    index_t first = 0;
    for (index_t last = count; first < last;) {
        const index_t middle = first + (last - first) / 2;
        if (rows[sorted[middle]] < row) {
            first = middle + 1;
        } else {
            last = middle;
        }
    }
    T value = POINTER(T, input)[at];
    for (index_t i = first; i < count && rows[sorted[i]] == row; ++i) {
        value = FORMULA(value, POINTER(T, updates)[sorted[i] * columns + at % columns]);
    }
    POINTER(T, output)[at] = value;
}
