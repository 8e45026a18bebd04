#ifndef TANDEM_STRIDED_H
#define TANDEM_STRIDED_H

#include "helpers.h"

typedef VECTOR(INDEX, 2) index2_t;

// The parameters for a StridedPair: up to eight extents, innermost first, and two sets of strides.
#define STRIDED_PAIR(name) long8 name##_extents, long8 name##_first, long8 name##_second
#define OFFSETS_OF(name, index) offsets_of(index, name##_extents, name##_first, name##_second)

#define TAKE_DIMENSION(d)                                                              \
    if (index < (uindex_t)extents.d) {                                                 \
        return offsets + (index2_t)(first.d, second.d) * (index_t)index;               \
    }                                                                                  \
    offsets += (index2_t)(first.d, second.d) * (index_t)(index % (uindex_t)extents.d); \
    index /= (uindex_t)extents.d

// Where the position with a flat index lies in each of two tensors.
static inline index2_t offsets_of(uindex_t index, long8 extents, long8 first, long8 second) {
    index2_t offsets = 0;
    TAKE_DIMENSION(s0);
    TAKE_DIMENSION(s1);
    TAKE_DIMENSION(s2);
    TAKE_DIMENSION(s3);
    TAKE_DIMENSION(s4);
    TAKE_DIMENSION(s5);
    TAKE_DIMENSION(s6);
    TAKE_DIMENSION(s7);
    return offsets;
}

#endif
