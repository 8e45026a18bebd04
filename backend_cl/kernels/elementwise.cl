// FORMULA over one to three broadcast inputs. A work-item writes LANES neighbouring elements of the
// flattened output, so its store is aligned whatever the width of the rows.
//
// For each of OUT, A, B and C the host defines the element type (A_T) and a type of words that
// holds LANES of them (A_WORDS), and for an input how it is read (A_ACCESS). With STEPS, a chain of
// further operators follows as an epilogue.
#include "formulas.h"
#include "storage.h"
#ifdef STEPS
#include "epilogue.h"
#endif

// Arithmetic on 16-bit floats is done in f32. STORED is the inputs' kind, and RESULT the output's.
#ifndef RESULT
#define RESULT f32
#endif
#define IN(lane) WIDEN(STORED)(lane)

#define DENSE 0     // It has the output's layout.
#define REPEATED 1  // It is one element.
#define STRIDED 2

#define PACKET(type, word_type) \
    union {                     \
        word_type words;        \
        type lanes[LANES];      \
    }

// Builds words from an expression in the lane i. Values cross branches only as words, or compilers
// would take narrow elements apart on the fast paths too.
#define PACK(target, type, word_type, lane)              \
    {                                                    \
        PACKET(type, word_type) packet_;                 \
        TANDEM_FOR (i, LANES) packet_.lanes[i] = (lane); \
        target = packet_.words;                          \
    }

// Sixteen bytes at any alignment, from the five aligned words that hold them.
static inline uint4 load_shifted(global const uchar* buffer, long offset) {
    global const uint* words = (global const uint*)(buffer + (offset & ~3L));
    const uint shift = (offset & 3) * 8;
    const uint4 low = (uint4)(words[0], words[1], words[2], words[3]);
    const uint4 high = (uint4)(low.yzw, words[4]);
    return (low >> shift) | (high << (31 - shift) << 1);
}

#if NARROW_PACKETS
#define LOAD_ROW(target, type, word_type, name, from) \
    target = load_shifted(name##_buffer, (global const uchar*)from - name##_buffer);
#define ROW_MARGIN 4  // load_shifted may touch four more bytes, which must be in the tensor.
#else
#define LOAD_ROW(target, type, word_type, name, from) PACK(target, type, word_type, from[i])
#define ROW_MARGIN 0
#endif

// The offset of the element at (x, y, z), which then moves on by one.
static inline index_t next_offset(private index_t* position, long4 strides, long4 extents) {
    const index_t offset = position[0] * (index_t)strides.x + position[1] * (index_t)strides.y +
                           position[2] * (index_t)strides.z;
    UNROLL
    for (int d = 0, carry = 1; d < 3; ++d) {
        position[d] += carry;
        carry = d < 2 && position[d] == (index_t)(d == 0 ? extents.x : extents.y);
        position[d] = carry ? 0 : position[d];
    }
    return offset;
}

#define LOAD_STRIDED(target, type, word_type, name)                                               \
    global const type* from = ELEMENT(type, name, x, y, z);                                       \
    if (x + LANES <= width && name##_strides.x == 0) {                                            \
        PACK(target, type, word_type, *from)                                                      \
    } else if (x + LANES <= width && (from - (global const type*)name##_buffer) % LANES == 0) {   \
        target = *(global const word_type*)from;                                                  \
    } else if (x + LANES + ROW_MARGIN <= width) {                                                 \
        LOAD_ROW(target, type, word_type, name, from)                                             \
    } else {                                                                                      \
        index_t position[3] = {x, y, z};                                                          \
        PACK(target, type, word_type,                                                             \
             i < count ? POINTER(type, name)[next_offset(position, name##_strides, extents)] : 0) \
    }

#define LOAD(name, type, word_type, access)                                                 \
    word_type name##_words;                                                                 \
    if (access == STRIDED) {                                                                \
        LOAD_STRIDED(name##_words, type, word_type, name)                                   \
    } else if (access == REPEATED) {                                                        \
        PACK(name##_words, type, word_type, *POINTER(type, name))                           \
    } else if (count >= LANES) {                                                            \
        name##_words = *(global const word_type*)(POINTER(type, name) + first);             \
    } else {                                                                                \
        PACK(name##_words, type, word_type, i < count ? POINTER(type, name)[first + i] : 0) \
    }                                                                                       \
    const PACKET(type, word_type) name = {name##_words};

#if INPUTS == 1
#define OTHER_PARAMETERS float2 parameters
#define APPLY(part) FORMULA(IN(a.part), parameters)
#elif INPUTS == 2
#define OTHER_PARAMETERS TENSOR(b)
#define APPLY(part) FORMULA(IN(a.part), IN(b.part))
#else
#define OTHER_PARAMETERS TENSOR(b), TENSOR(c)
#define APPLY(part) FORMULA(a.part, b.part, c.part)
#endif

// `place` is where the launch starts in the output, and the length of the output's last axis.
#ifdef STEPS
#define CHAIN_PARAMETERS , long2 place, EPILOGUE_PARAMETERS
#else
#define CHAIN_PARAMETERS
#endif

// `extents` is the width, the height, the depth and their product.
kernel void elementwise(long4 extents, TENSOR(out), TENSOR(a), OTHER_PARAMETERS CHAIN_PARAMETERS) {
    const index_t first = (index_t)get_global_id(0) * LANES;
    const index_t count = (index_t)extents.w - first;
    if (count <= 0) {
        return;
    }
    const index_t width = extents.x;
    const index_t height = extents.y;
    const index_t line = (uindex_t)first / (uindex_t)width;
    const index_t z = line < height ? 0 : (uindex_t)line / (uindex_t)height;
    const index_t y = line - z * height;
    const index_t x = first - line * width;

    LOAD(a, A_T, A_WORDS, A_ACCESS)
#if INPUTS > 1
    LOAD(b, B_T, B_WORDS, B_ACCESS)
#endif
#if INPUTS > 2
    LOAD(c, C_T, C_WORDS, C_ACCESS)
#endif

#ifdef STEPS
    UNROLL
    for (int i = 0; i < LANES; i += 4) {
        const float4 quad = (float4)(APPLY(lanes[i]), APPLY(lanes[(i + 1) % LANES]),
                                     APPLY(lanes[(i + 2) % LANES]), APPLY(lanes[(i + 3) % LANES]));
        const index_t at = (index_t)place.x + first + i;
        EPILOGUE_AND_STORE(POINTER(output_t, out) - place.x, quad, at,
                           (uindex_t)at % (uindex_t)place.y, min(count - i, (index_t)LANES));
    }
#else
    OUT_WORDS result;
#ifdef WORDWISE
    result = APPLY(words);
#else
    PACK(result, OUT_T, OUT_WORDS, NARROW(RESULT)(APPLY(lanes[i])))
#endif

    global OUT_T* to = POINTER(OUT_T, out) + first;
    if (count >= LANES) {
        *(global OUT_WORDS*)to = result;
    } else {
        const PACKET(OUT_T, OUT_WORDS) tail = {result};
        TANDEM_FOR (i, LANES) {
            if (i < count) to[i] = tail.lanes[i];
        }
    }
#endif
}
