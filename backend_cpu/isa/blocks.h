// What the kernels on quantised weights share: reading a BlockPanel.
#pragma once

#include "isa/entries.h"
#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA {

using Ints = Vector<int>;

inline constexpr int panel_vectors = vector_registers / 16;
inline constexpr int panel_columns = panel_vectors * lanes;

/// Codes are taken 16 at a time, which is the smallest block.
inline constexpr int unit_codes = 16;

using Quads = Ints[4];  ///< A unit's codes, or its activations, as four bytes in each lane.

/// The fields of `width` bits that lie `shift` up in each byte of a unit's words.
template <int bits, int width = bits>
TANDEM_INLINE void unpack_unit(const int* words, Quads& codes, int shift = 0) {
    constexpr int planes = 8 / bits;
    TANDEM_FOR (i, 4) {
        const Ints word = load(words + i / planes * panel_columns);
        codes[i] = width == 8 ? word
                              : (word >> (i % planes * bits + shift)) &
                                    Ints(0x01010101 * ((1 << width % 8) - 1));
    }
}

/// Vector v of one block's scales or zero points.
TANDEM_INLINE Floats block_values(const BlockValues& values, int64_t block, int v) {
    const int64_t at = block * panel_columns + v * lanes;
    if (!values.is_bf16) {
        return load(static_cast<const float*>(values.data) + at);
    }
    const auto* halves = static_cast<const std::uint16_t*>(values.data) + at;
#if defined(TANDEM_ISA_AVX512)
    return _mm512_castsi512_ps(_mm512_slli_epi32(
        _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(halves))), 16));
#elif defined(TANDEM_ISA_AVX2)
    return _mm256_castsi256_ps(_mm256_slli_epi32(
        _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves))), 16));
#elif defined(TANDEM_ISA_SSE2)
    return _mm_castsi128_ps(_mm_unpacklo_epi16(
        _mm_setzero_si128(), _mm_loadl_epi64(reinterpret_cast<const __m128i*>(halves))));
#else
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(halves), 16));
#endif
}

/// Weights come from main memory, and a core's own prefetcher stops at the end of each page.
TANDEM_INLINE void prefetch_ahead(const void* at, int bytes, int distance = 3072) {
    TANDEM_UNROLL
    for (int line = 0; line < bytes; line += 64) {
        __builtin_prefetch(static_cast<const char*>(at) + distance + line);
    }
}

TANDEM_INLINE void prefetch_scales(const BlockValues& scales, int64_t block) {
    const int bytes = panel_columns * (scales.is_bf16 ? 2 : 4);
    prefetch_ahead(static_cast<const char*>(scales.data) + block * bytes, panel_columns * 4, 1024);
}

/// Stores vector v of a row of C, as far as the panel has columns.
TANDEM_INLINE void store_columns(float* row, const BlockPanel& b, int v, Floats value) {
    const int64_t count = b.columns - v * lanes;
    if (count >= lanes) {
        store(row + v * lanes, value);
    } else if (count > 0) {
        store(row + v * lanes, value, count);
    }
}

/// Calls `body.template operator()<bits>()`.
template <class Body>
TANDEM_INLINE void for_bits(int bits, Body body) {
    if (bits == 2) {
        body.template operator()<2>();
    } else if (bits == 4) {
        body.template operator()<4>();
    } else {
        body.template operator()<8>();
    }
}

inline constexpr int64_t amx_longest_block = 256;

/// An Int8BlockKernel's `run`.
void amx_int8_blocks(const Int8Rows& a, const BlockPanel& b, float* c, int64_t ldc, int64_t m);

}  // namespace tandem::cpu::TANDEM_ISA
