// The units of block_projection.cl on NVIDIA's GPUs. Each has 32 codes, of 4 bits or for INT8 of 8.
#ifndef TANDEM_NVIDIA_UNITS_H
#define TANDEM_NVIDIA_UNITS_H

#include "nvidia_ptx.h"

#if INT8

// Bytes meet the codes by dp4a, in the order in which shifts and masks bring those out of a word.
typedef struct {
    uint2 bytes[4];
    int sums[4];
    float step;
} __attribute__((aligned(16))) Unit;

static inline void stage_eight(local Unit* unit, uint eight, float8 x, float2 factors) {
    const uchar8 bytes = convert_uchar8(as_uint8(x * factors.x + ROUNDER) & 0xffu);
    const uint2 words = as_uint2(BITS == 4 ? bytes.s02461357 : bytes);
    unit->bytes[eight] = words;
    unit->sums[eight] = dp4a(0x01010101u, words.x, dp4a(0x01010101u, words.y, 0));
    if (eight == 0) unit->step = factors.y;
}

static inline float2 multiply_units(const Weights* pair, local const Unit* unit, uint row_lane) {
    int sums[2] = {0, 0};
    TANDEM_FOR (eight, 4) {
        const uint2 x = unit->bytes[eight];
        TANDEM_FOR (i, 2) {
            const uint* words = pair[i].words + eight * BITS / 4;
            const uint2 codes = BITS == 4 ? (uint2)(words[0], words[0] >> 4) & 0x0f0f0f0fu
                                          : (uint2)(words[0], words[BITS / 8]);
            sums[i] = dp4a(codes.x, x.x, dp4a(codes.y, x.y, sums[i]));
        }
    }
    const float total = unit->sums[0] + unit->sums[1] + unit->sums[2] + unit->sums[3];
    return fma(-(float2)(pair[0].zero, pair[1].zero), (float2)(total),
               convert_float2((int2)(sums[0], sums[1]))) *
           unit->step;
}

#else

// A tensor core multiplies the codes, less their zero points, by x as the sum of two bf16. Lane
// 4 g + t has rows g and g + 8 of unit t, and is given columns 2 t and 2 t + 1 of the result. So B
// has the two parts of unit t of x in those columns, and zeros elsewhere.
typedef struct {
    uint4 parts[2][5];  // For each word of codes. The fifth keeps the parts on different banks.
} Unit;

// Codes i and i + 4 of a word come out together.
static inline void stage_eight(local Unit* unit, uint eight, float8 x, float2 factors) {
    const uint8 high = as_uint8(x) & 0xffff0000u;
    const float8 rest = select((float8)(0.0f), x - as_float8(high), isfinite(x));
    const uint8 low = as_uint8(rest) + 0x8000u;
    unit->parts[0][eight] = high.lo >> 16 | high.hi;
    unit->parts[1][eight] = low.lo >> 16 | (low.hi & 0xffff0000u);
}

static inline uint add_pairs(uint a, uint b) {
    uint sum;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(0x3f803f80u), "r"(b));
    return sum;
}

// Under the exponent of 128, the lowest bit of a bf16 is worth 1.
static inline uint pair_of_codes(const Weights* w, int word, int i) {
    uint biased;
    asm("lop3.b32 %0, %1, 0x000f000f, 0x43004300, 0xea;"
        : "=r"(biased)
        : "r"(w->words[word] >> 4 * i));
#ifdef ZEROS
    return add_pairs(add_pairs(biased, 0xc300c300u), (as_uint(-w->zero) >> 16) * 0x10001u);
#else
    return add_pairs(biased, 0xc308c308u);
#endif
}

static inline float2 multiply_units(const Weights* pair, local const Unit* unit, uint row_lane) {
    const bool has_column = row_lane / 2 == get_local_id(0) % 4;
    float acc[4] = {0.0f};
    TANDEM_FOR (word, 4) {
        uint4 x = 0;
        if (has_column) x = unit->parts[row_lane % 2][word];
        TANDEM_FOR (i, 2) {
            const uint4 codes =
                (uint4)(pair_of_codes(pair, word, 2 * i), pair_of_codes(pair + 1, word, 2 * i),
                        pair_of_codes(pair, word, 2 * i + 1),
                        pair_of_codes(pair + 1, word, 2 * i + 1));
            MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", acc, codes, i == 0 ? x.x : x.z,
                i == 0 ? x.y : x.w);
        }
    }
    return (float2)(acc[0] + acc[1], acc[2] + acc[3]);
}

#endif

#endif
