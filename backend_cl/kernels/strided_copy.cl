// Copies a box of up to eight dimensions. A work-item moves one WORD.
#include "strided.h"

kernel void strided_copy(BUFFER(source), BUFFER(target), STRIDED_PAIR(box), long count) {
    const index_t index = get_global_id(0);
    if (index < count) {
        const index2_t offsets = OFFSETS_OF(box, index);
        POINTER(WORD, target)[offsets.y] = POINTER(WORD, source)[offsets.x];
    }
}
