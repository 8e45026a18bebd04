// One pass of a stable merge sort of each row's indices. The input has sorted runs, and WAYS of
// them become one. A work-item finds its own element's place by a search of each other run.
#include "helpers.h"
#include "sort_key.h"

// `sizes` is a row's length, a run's, the indices to keep of each row, and all the elements.
kernel void sort(BUFFER(values), BUFFER(runs), BUFFER(output), long4 sizes, ulong4 form) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.w) {
        return;
    }
    const index_t length = sizes.x;
    const index_t run = sizes.y;
    const index_t own = at % (uindex_t)length;
    global const WORD* row = POINTER(WORD, values) + (at - own);
    global const long* order = POINTER(long, runs) + (at - own);
#define INDEX_AT(i) (run == 1 ? (i) : (index_t)order[i])

    const index_t index = INDEX_AT(own);
    const ulong key = key_of(row[index], form);
    const index_t first_run = own / run / WAYS * WAYS;
    const index_t last_run = min(first_run + WAYS, (length - 1) / run + 1);
    index_t position = first_run * run + own % run;
    for (index_t other = first_run; other < last_run; ++other) {
        const index_t start = other * run;
        index_t first = 0;
        for (index_t last = other == own / run ? 0 : min(run, length - start); first < last;) {
            const index_t middle = first + (last - first) / 2;
            const ulong rival = key_of(row[INDEX_AT(start + middle)], form);
            if (rival < key || (rival == key && start < own)) {
                first = middle + 1;
            } else {
                last = middle;
            }
        }
        position += first;
    }
    if (position < sizes.z) {
        POINTER(long, output)[at / (uindex_t)length * (index_t)sizes.z + position] = index;
    }
}
