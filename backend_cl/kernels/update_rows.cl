// Writes rows into a KV cache. A work-item moves one WORD.
#include "helpers.h"

// `sizes` is the rows' heads, count and words, and then all their words. `cache` is its heads, its
// capacity, the first head that is written, and the step from one sequence's offset to the next.
kernel void update_rows(TENSOR(rows), BUFFER(offsets), BUFFER(output), BUFFER(fault), int reports,
                        long4 sizes, long4 cache) {
    const uindex_t at = get_global_id(0);
    if (at >= sizes.w) {
        return;
    }
    const uindex_t words = sizes.z;
    const index_t row = at / words % (uindex_t)sizes.y;
    const index_t head = at / words / (uindex_t)sizes.y % (uindex_t)sizes.x;
    const index_t batch = at / words / (uindex_t)sizes.y / (uindex_t)sizes.x;
    const WORD word = ELEMENT(WORD, rows, batch, head, row)[at % words];
    const long offset = POINTER(long, offsets)[batch * cache.w];
    if (offset < 0 || offset > cache.y - sizes.y) {
        if (reports) *POINTER(long, fault) = offset < 0 ? offset : max(offset, cache.y);
        return;
    }
    const index_t matrix = batch * (index_t)cache.x + (index_t)cache.z + head;
    POINTER(WORD, output)
    [(matrix * (index_t)cache.y + (index_t)offset + row) * words + at % words] = word;
}
