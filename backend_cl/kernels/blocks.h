// Weights that are quantised in blocks, as a BlockMatMul has them. The host defines:
//   BITS, BLOCK      the size of a code, and the codes in a block
//   SCALES, ZEROS    their kinds. ZEROS is left undefined for the default zero point
//   CODEBOOK         the values of 16 codes, unless they are integers
#ifndef TANDEM_BLOCKS_H
#define TANDEM_BLOCKS_H

#include "storage.h"

#define WORD_CODES (32 / BITS)

#ifdef ZEROS
#define BLOCK_PARAMETERS(name) BUFFER(name), BUFFER(name##_scales), BUFFER(name##_zeros)
#define ZERO_OF(name, block) ((float)POINTER(TYPE(ZEROS), name##_zeros)[block])
#define WHOLE_ZEROS (sizeof(TYPE(ZEROS)) == 1)
#else
#define BLOCK_PARAMETERS(name) BUFFER(name), BUFFER(name##_scales)
#define ZERO_OF(name, block) ((float)(1 << (BITS - 1)))
#define WHOLE_ZEROS true
#endif
#define SCALE_OF(name, block) WIDEN(SCALES)(POINTER(TYPE(SCALES), name##_scales)[block])

#ifdef CODEBOOK
constant float codebook[16] = {CODEBOOK};
#endif

// Code i of a word, less its zero point. The code stays where it is in its half of the word, under
// an exponent that makes its lowest bit worth 1. That is exact, and needs no conversion.
static inline float decoded(uint word, const int i, float zero) {
#ifdef CODEBOOK
    return codebook[word >> (4 * i) & 15];
#else
    const int shift = i * BITS % 16;
    const uint exponent = (150u - shift) << 23;
    const uint field = (i * BITS < 16 ? word : word >> 16) & (((1u << BITS) - 1) << shift);
    const float biased = as_float(field | exponent);
    return WHOLE_ZEROS ? biased - (as_float(exponent) + zero) : biased - as_float(exponent) - zero;
#endif
}

// As integers, magnitudes keep their order, and NaN is above them all.
static inline uint largest_bits(uint largest, float8 values) {
    const uint8 bits = as_uint8(values) & 0x7fffffffu;
    const uint4 four = max(bits.lo, bits.hi);
    return max(largest, max(max(four.x, four.y), max(four.z, four.w)));
}

// Adding this rounds to an integer, and leaves that in the low bits.
#define ROUNDER 0x1.8p23f

// The factor that takes a block of activations to int8, and the step that takes them back.
static inline float2 int8_factors(uint bits) {
    const float largest = as_float(bits);
    return largest >= 0x1p-100f && largest < INFINITY ? (float2)(127.0f / largest, largest / 127.0f)
                                                      : (float2)(0.0f, largest * 0.0f);
}

#endif
