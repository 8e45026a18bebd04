// What the source that LoopSource writes is made of. Indices are flat, and below 2^30.
#ifndef TANDEM_LOOP_H
#define TANDEM_LOOP_H

#include "division.h"
#include "formulas.h"
#include "storage.h"

// A packet is an array of one element or of four. `lane` is an expression in its position, l.
#define LOAD_1(type, name, from, at) \
    type name[1];                    \
    name[0] = POINTER(type, from)[at]
#define LOAD_4(type, name, from, at)                                             \
    const type##4 name##_ = *(global const type##4 *)(POINTER(type, from) + at); \
    TANDEM_LANES(type, name, name##_)
#define STORE_1(type, to, at, lane) POINTER(type, to)[at] = lane
#define STORE_4(type, to, at, lane)                                                      \
    do {                                                                                 \
        type v[4];                                                                       \
        TANDEM_FOR (l, 4) v[l] = lane;                                                   \
        *(global type##4 *)(POINTER(type, to) + at) = (type##4)(v[0], v[1], v[2], v[3]); \
    } while (0)

// The quotient and the remainder. `by` starts with the divisor and its reciprocal.
static inline uint2 split(uint index, int4 by) {
    const uint quotient = quotient_of(index, by.yz);
    return (uint2)(quotient, index - quotient * by.x);
}

// A place is what is left of an index, and the offset so far. Each axis ends with its stride, and
// the outermost starts with the view's own offset.
static inline uint2 walk(uint2 place, int4 axis) {
    const uint2 parts = split(place.x, axis);
    return (uint2)(parts.x, place.y + parts.y * axis.w);
}

static inline uint arrive(uint2 place, int4 axis) { return place.y + place.x * axis.w + axis.x; }

// Each takes the padding of one axis off an index. The second of the pair is whether that is in the
// input. `cells` is the elements in a cell and the input's cells, and `axis` ends with those
// before.
#define DEFINE_PAD(mode, source, inside)                                                      \
    static inline uint2 pad_##mode(uint2 place, int4 cells, int4 axis) {                      \
        const uint2 cell = split(place.x, cells);                                             \
        const uint2 line = split(cell.x, axis);                                               \
        const int at = (int)line.y - axis.w;                                                  \
        const int extent = cells.w;                                                           \
        return (uint2)((line.x * extent + (source)) * cells.x + cell.y, place.y && (inside)); \
    }

static inline int reflected(int at, int last) {
    const int phase = abs(at) % max(2 * last, 1);
    return min(phase, 2 * last - phase);
}

DEFINE_PAD(constant, clamp(at, 0, extent - 1), at >= 0 && at < extent)
DEFINE_PAD(edge, clamp(at, 0, extent - 1), true)
DEFINE_PAD(reflect, reflected(at, extent - 1), true)
DEFINE_PAD(wrap, (at % extent + extent) % extent, true)

static inline bool is_within(long index, int length) { return index >= -length && index < length; }

// A Gather's index, which may count from the end. One that is out of range reads the first.
static inline uint taken(long index, int length) {
    return !is_within(index, length) ? 0 : index < 0 ? index + length : index;
}

static inline void report(long index, int length, global long* fault) {
    if (!is_within(index, length)) *fault = index;
}

// A tap of a Resample counts only if its row exists and its weight is not 0.
static inline float weight_of(long row, int length, float weight) {
    return row >= 0 && row < length ? weight : 0.0f;
}

static inline float add_weighted(float sum, float x, float weight) {
    return weight != 0.0f ? sum + x * weight : sum;
}

#endif
