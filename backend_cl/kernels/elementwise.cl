// FORMULA over one to three broadcast inputs. A work-item writes LANES neighbouring elements of the
// flattened output, so its store is aligned whatever the width of the rows.
//
// For each of OUT, A, B and C the host defines the element type (A_T) and a type of words that
// holds LANES of them (A_WORDS), and for an input how it is read (A_ACCESS). With STEPS, a chain of
// further operators follows as an epilogue.
#include "formulas.h"
#include "packets.h"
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
static inline index_t next_offset(private VECTOR(INDEX, 4) * position, long4 strides,
                                  long4 extents) {
    const VECTOR(INDEX, 4) at = *position;
    const bool ends_row = at.x + 1 == (index_t)extents.x;
    const bool ends_plane = ends_row && at.y + 1 == (index_t)extents.y;
    *position = (VECTOR(INDEX, 4))(ends_row ? 0 : at.x + 1, ends_plane ? 0 : at.y + ends_row,
                                   at.z + ends_plane, 0);
    return at.x * (index_t)strides.x + at.y * (index_t)strides.y + at.z * (index_t)strides.z;
}

#define LOAD_STRIDED(target, type, word_type, name)                                                \
    global const type* from = ELEMENT(type, name, x, y, z);                                        \
    if (x + LANES <= width && name##_strides.x == 0) {                                             \
        PACK(target, type, word_type, *from)                                                       \
    } else if (x + LANES <= width && (from - (global const type*)name##_buffer) % LANES == 0) {    \
        target = *(global const word_type*)from;                                                   \
    } else if (x + LANES + ROW_MARGIN <= width) {                                                  \
        LOAD_ROW(target, type, word_type, name, from)                                              \
    } else {                                                                                       \
        VECTOR(INDEX, 4) position = (VECTOR(INDEX, 4))(x, y, z, 0);                                \
        PACK(target, type, word_type,                                                              \
             i < count ? POINTER(type, name)[next_offset(&position, name##_strides, extents)] : 0) \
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
    UNPACK(type, name, name##_words);

// APPLY takes a macro that picks a part of each input.
#if INPUTS == 1
#define OTHER_PARAMETERS float2 parameters
#define APPLY(pick, i) FORMULA(IN(pick(a, i)), parameters)
#elif INPUTS == 2
#define OTHER_PARAMETERS TENSOR(b)
#define APPLY(pick, i) FORMULA(IN(pick(a, i)), IN(pick(b, i)))
#else
#define OTHER_PARAMETERS TENSOR(b), TENSOR(c)
#define APPLY(pick, i) FORMULA(pick(a, i), pick(b, i), pick(c, i))
#endif
#define LANE(name, i) name[(i) % LANES]
#define WORDS(name, i) name##_words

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
    TANDEM_FOR (q, (LANES + 3) / 4) {
        const int i = 4 * q;
        const float4 quad =
            (float4)(APPLY(LANE, i), APPLY(LANE, i + 1), APPLY(LANE, i + 2), APPLY(LANE, i + 3));
        const index_t at = (index_t)place.x + first + i;
        EPILOGUE_AND_STORE(POINTER(output_t, out) - place.x, quad, at,
                           (uindex_t)at % (uindex_t)place.y, min(count - i, (index_t)LANES));
    }
#else
    OUT_WORDS result;
#ifdef WORDWISE
    result = APPLY(WORDS, 0);
#else
    PACK(result, OUT_T, OUT_WORDS, NARROW(RESULT)(APPLY(LANE, i)))
#endif

    global OUT_T* to = POINTER(OUT_T, out) + first;
    if (count >= LANES) {
        *(global OUT_WORDS*)to = result;
    } else {
        UNPACK(OUT_T, tail, result);
        TANDEM_FOR (i, LANES) {
            if (i < count) to[i] = tail[i];
        }
    }
#endif
}
