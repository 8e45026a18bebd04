// Merges the partials of attention_decoding.cl. A work-item makes one quad of one head.
#include "attention_partials.h"

kernel void attention_merge(ATTENTION_PARAMETERS, BUFFER(partials), int count) {
    const int item = get_global_id(0);
    if (item < count) {
        const index_t batch = item / QUADS / HEADS;
        FIND_TILES(batch);
        STORE_MERGED(item / QUADS % HEADS, item % QUADS);
    }
}
