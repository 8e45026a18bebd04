// A packet is LANES elements, which are loaded and stored as unsigned words, and used as an array.
// Values cross branches only as words, or compilers would take narrow elements apart on the fast
// paths too.
#ifndef TANDEM_PACKETS_H
#define TANDEM_PACKETS_H

#include "helpers.h"

#define SPREAD_1(a, i, v) a[i] = v
#define SPREAD_2(a, i, v) a[i] = v.s0, a[i + 1] = v.s1
#define SPREAD_4(a, i, v) SPREAD_2(a, i, v.lo), SPREAD_2(a, i + 2, v.hi)
#define SPREAD_8(a, i, v) SPREAD_4(a, i, v.lo), SPREAD_4(a, i + 4, v.hi)
#define SPREAD_16(a, i, v) SPREAD_8(a, i, v.lo), SPREAD_8(a, i + 8, v.hi)

#define ELEMENTS_1(a, i) a[i]
#define ELEMENTS_2(a, i) a[i], a[i + 1]
#define ELEMENTS_4(a, i) ELEMENTS_2(a, i), ELEMENTS_2(a, i + 2)
#define ELEMENTS_8(a, i) ELEMENTS_4(a, i), ELEMENTS_4(a, i + 4)
#define ELEMENTS_16(a, i) ELEMENTS_8(a, i), ELEMENTS_8(a, i + 8)

#if LANES == 1
#define PACKET_OF(type) type
#else
#define PACKET_OF(type) VECTOR(type, LANES)
#endif

// Declares an array of the elements in some words.
#define UNPACK(type, name, words)                                            \
    const PACKET_OF(type) name##_packet = JOIN(as_, PACKET_OF(type))(words); \
    type name[LANES];                                                        \
    JOIN(SPREAD_, LANES)(name, 0, name##_packet)

// Builds words from an expression in the lane i.
#define PACK(target, type, word_type, lane)                                                  \
    {                                                                                        \
        type lanes_[LANES];                                                                  \
        TANDEM_FOR (i, LANES) lanes_[i] = (lane);                                            \
        target = JOIN(as_, word_type)((PACKET_OF(type))(JOIN(ELEMENTS_, LANES)(lanes_, 0))); \
    }

#endif
