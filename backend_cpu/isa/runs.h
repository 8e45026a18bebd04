// Vectors of neighbouring values, and the changes of width that xsimd lacks.
#pragma once

#include "isa/pixels.h"

namespace tandem::cpu::TANDEM_ISA {

#if defined(TANDEM_ISA_AVX512)
inline constexpr int run_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int run_bytes = 32;
#else
inline constexpr int run_bytes = 16;
#endif

using ByteRun __attribute__((vector_size(run_bytes))) = Byte;
using ShortRun __attribute__((vector_size(run_bytes))) = std::uint16_t;
using SignedShortRun __attribute__((vector_size(run_bytes))) = std::int16_t;
using WordRun __attribute__((vector_size(run_bytes))) = std::int32_t;
using FloatRun __attribute__((vector_size(run_bytes))) = float;

inline constexpr int run_words = run_bytes / 4;

// shorts_from, words_from: widen bytes.
// byte_of: one byte of each word.
// high_product: a * b >> 16.
// pair_products: a0 * b0 + a1 * b1, for words that hold two i16.
// rounded: the nearest integers, saturated to at least i16's range. NaN is not above 0.
// packed: two runs as one, saturated: i32 to i16, and i16 to u8.
// woven: i16 to u8 in the same way, but taking from each run in turn.
// floored: for numbers below 2^22 in size.
// clang-format off
#if defined(TANDEM_ISA_AVX512)
TANDEM_INLINE __m512i in_order(__m512i x) { return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), x); }
TANDEM_INLINE ShortRun shorts_from(const Byte* from) { return ShortRun(_mm512_cvtepu8_epi16(read_as<__m256i>(from))); }
TANDEM_INLINE WordRun words_from(const Byte* from) { return WordRun(_mm512_cvtepu8_epi32(read_as<__m128i>(from))); }
TANDEM_INLINE WordRun byte_of(WordRun x, int byte) { return WordRun(_mm512_shuffle_epi8(__m512i(x), __m512i(WordRun(_mm512_set4_epi32(12, 8, 4, 0)) + (byte - 256)))); }
TANDEM_INLINE ShortRun high_product(ShortRun a, ShortRun b) { return ShortRun(_mm512_mulhi_epu16(__m512i(a), __m512i(b))); }
TANDEM_INLINE WordRun pair_products(WordRun a, WordRun b) { return WordRun(_mm512_madd_epi16(__m512i(a), __m512i(b))); }
TANDEM_INLINE WordRun rounded(FloatRun x) { return WordRun(_mm512_cvtps_epi32(_mm512_min_ps(_mm512_set1_ps(32767), x))); }
TANDEM_INLINE ShortRun packed(WordRun a, WordRun b) { return ShortRun(in_order(_mm512_packs_epi32(__m512i(a), __m512i(b)))); }
TANDEM_INLINE ByteRun packed(ShortRun a, ShortRun b) { return ByteRun(in_order(_mm512_packus_epi16(__m512i(a), __m512i(b)))); }
TANDEM_INLINE ByteRun woven(ShortRun a, ShortRun b) { return ByteRun(_mm512_shuffle_epi8(_mm512_packus_epi16(__m512i(a), __m512i(b)), _mm512_broadcast_i32x4(_mm_setr_epi8(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15)))); }
TANDEM_INLINE FloatRun floored(FloatRun x) { return _mm512_floor_ps(x); }
#elif defined(__AVX2__)
TANDEM_INLINE ShortRun shorts_from(const Byte* from) { return ShortRun(_mm256_cvtepu8_epi16(read_as<__m128i>(from))); }
TANDEM_INLINE WordRun words_from(const Byte* from) { return WordRun(_mm256_cvtepu8_epi32(_mm_loadu_si64(from))); }
TANDEM_INLINE WordRun byte_of(WordRun x, int byte) { return WordRun(_mm256_shuffle_epi8(__m256i(x), __m256i(WordRun{0, 4, 8, 12, 0, 4, 8, 12} + (byte - 256)))); }
TANDEM_INLINE ShortRun high_product(ShortRun a, ShortRun b) { return ShortRun(_mm256_mulhi_epu16(__m256i(a), __m256i(b))); }
TANDEM_INLINE WordRun pair_products(WordRun a, WordRun b) { return WordRun(_mm256_madd_epi16(__m256i(a), __m256i(b))); }
TANDEM_INLINE WordRun rounded(FloatRun x) { return WordRun(_mm256_cvtps_epi32(_mm256_min_ps(_mm256_set1_ps(32767), x))); }
TANDEM_INLINE ShortRun packed(WordRun a, WordRun b) { return ShortRun(_mm256_permute4x64_epi64(_mm256_packs_epi32(__m256i(a), __m256i(b)), 0xd8)); }
TANDEM_INLINE ByteRun packed(ShortRun a, ShortRun b) { return ByteRun(_mm256_permute4x64_epi64(_mm256_packus_epi16(__m256i(a), __m256i(b)), 0xd8)); }
TANDEM_INLINE ByteRun woven(ShortRun a, ShortRun b) { return ByteRun(_mm256_shuffle_epi8(_mm256_packus_epi16(__m256i(a), __m256i(b)), _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15)))); }
TANDEM_INLINE FloatRun floored(FloatRun x) { return _mm256_floor_ps(x); }
#elif defined(TANDEM_ISA_NEON)
TANDEM_INLINE ShortRun shorts_from(const Byte* from) { return ShortRun(vmovl_u8(vld1_u8(from))); }
TANDEM_INLINE WordRun words_from(const Byte* from) { return WordRun(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(read_as<std::uint32_t>(from)))))); }
TANDEM_INLINE WordRun byte_of(WordRun x, int byte) { return x >> 8 * byte & 255; }
TANDEM_INLINE ShortRun high_product(ShortRun a, ShortRun b) { return ShortRun(vuzp2q_u16(uint16x8_t(vmull_u16(vget_low_u16(uint16x8_t(a)), vget_low_u16(uint16x8_t(b)))), uint16x8_t(vmull_high_u16(uint16x8_t(a), uint16x8_t(b))))); }
TANDEM_INLINE WordRun pair_products(WordRun a, WordRun b) { return WordRun(vpaddq_s32(vmull_s16(vget_low_s16(int16x8_t(a)), vget_low_s16(int16x8_t(b))), vmull_high_s16(int16x8_t(a), int16x8_t(b)))); }
TANDEM_INLINE WordRun rounded(FloatRun x) { return WordRun(vcvtnq_s32_f32(vminq_f32(vdupq_n_f32(32767), float32x4_t(x)))); }
TANDEM_INLINE ShortRun packed(WordRun a, WordRun b) { return ShortRun(vqmovn_high_s32(vqmovn_s32(int32x4_t(a)), int32x4_t(b))); }
TANDEM_INLINE ByteRun packed(ShortRun a, ShortRun b) { return ByteRun(vqmovun_high_s16(vqmovun_s16(int16x8_t(a)), int16x8_t(b))); }
TANDEM_INLINE ByteRun woven(ShortRun a, ShortRun b) { return ByteRun(vzip1q_u8(vqmovun_high_s16(vqmovun_s16(int16x8_t(a)), int16x8_t(a)), vqmovun_high_s16(vqmovun_s16(int16x8_t(b)), int16x8_t(b)))); }
TANDEM_INLINE FloatRun floored(FloatRun x) { return FloatRun(vrndmq_f32(float32x4_t(x))); }
#else
TANDEM_INLINE ShortRun shorts_from(const Byte* from) { return ShortRun(_mm_unpacklo_epi8(_mm_loadu_si64(from), __m128i{})); }
TANDEM_INLINE WordRun words_from(const Byte* from) { return WordRun(_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(read_as<int>(from)), __m128i{}), __m128i{})); }
TANDEM_INLINE WordRun byte_of(WordRun x, int byte) { return x >> 8 * byte & 255; }
TANDEM_INLINE ShortRun high_product(ShortRun a, ShortRun b) { return ShortRun(_mm_mulhi_epu16(__m128i(a), __m128i(b))); }
TANDEM_INLINE WordRun pair_products(WordRun a, WordRun b) { return WordRun(_mm_madd_epi16(__m128i(a), __m128i(b))); }
TANDEM_INLINE WordRun rounded(FloatRun x) { return WordRun(_mm_cvtps_epi32(_mm_min_ps(_mm_set1_ps(32767), x))); }
TANDEM_INLINE ShortRun packed(WordRun a, WordRun b) { return ShortRun(_mm_packs_epi32(__m128i(a), __m128i(b))); }
TANDEM_INLINE ByteRun packed(ShortRun a, ShortRun b) { return ByteRun(_mm_packus_epi16(__m128i(a), __m128i(b))); }
TANDEM_INLINE ByteRun woven(ShortRun a, ShortRun b) { return ByteRun(_mm_unpacklo_epi8(_mm_packus_epi16(__m128i(a), __m128i(a)), _mm_packus_epi16(__m128i(b), __m128i(b)))); }
TANDEM_INLINE FloatRun floored(FloatRun x) { const FloatRun whole = _mm_cvtepi32_ps(_mm_cvtps_epi32(x)); return whole > x ? whole - 1 : whole; }
#endif
// clang-format on

// A NaN in x gives the bound.
#if defined(TANDEM_ISA_AVX512)
TANDEM_INLINE FloatRun raised_to(FloatRun x, FloatRun bound) { return _mm512_max_ps(x, bound); }
TANDEM_INLINE FloatRun lowered_to(FloatRun x, FloatRun bound) { return _mm512_min_ps(x, bound); }
#elif defined(__AVX2__)
TANDEM_INLINE FloatRun raised_to(FloatRun x, FloatRun bound) { return _mm256_max_ps(x, bound); }
TANDEM_INLINE FloatRun lowered_to(FloatRun x, FloatRun bound) { return _mm256_min_ps(x, bound); }
#else
TANDEM_INLINE FloatRun raised_to(FloatRun x, FloatRun bound) { return x > bound ? x : bound; }
TANDEM_INLINE FloatRun lowered_to(FloatRun x, FloatRun bound) { return x < bound ? x : bound; }
#endif

TANDEM_INLINE FloatRun floats_of(WordRun words) { return __builtin_convertvector(words, FloatRun); }
TANDEM_INLINE FloatRun floats_from(const Byte* from) { return floats_of(words_from(from)); }
TANDEM_INLINE FloatRun floats_from(const float* from) { return read_as<FloatRun>(from); }

TANDEM_INLINE ByteRun packed(const WordRun (&words)[4]) {
    return packed(packed(words[0], words[1]), packed(words[2], words[3]));
}

/// Lane i of the result is lane `index(i)` of the two runs, end to end.
template <class Run, class Index>
TANDEM_INLINE Run picked(Run a, Run b, Index) {
    return [&]<int... i>(std::integer_sequence<int, i...>) __attribute__((always_inline)) {
        return __builtin_shufflevector(a, b, Index{}(i)...);
    }(std::make_integer_sequence<int, sizeof(Run) / sizeof(a[0])>());
}

/// Byte i of the result is byte i of run `which(i)`.
template <class Which>
TANDEM_INLINE ByteRun blended(const ByteRun (&runs)[3], Which) {
    const ByteRun two =
        picked(runs[0], runs[1], [](int i) { return Which{}(i) == 1 ? i + run_bytes : i; });
    return picked(two, runs[2], [](int i) { return Which{}(i) == 2 ? i + run_bytes : i; });
}

/// The first and the second word at each of a run of offsets.
struct WordPairs {
    WordRun words[2];
};

/// It uses plain loads, since AVX2's gathers are microcoded on AMD's processors.
TANDEM_INLINE WordPairs gathered(const Byte* base, const std::int32_t* offsets) {
#if defined(__AVX2__)
    const auto four = [=](const std::int32_t* at) __attribute__((always_inline)) {
        const auto one = [=](int i) { return _mm256_set1_pd(read_as<double>(base + at[i])); };
        return _mm256_castpd_ps(_mm256_blend_pd(_mm256_blend_pd(one(0), one(1), 2),
                                                _mm256_blend_pd(one(4), one(5), 8), 12));
    };
#if defined(TANDEM_ISA_AVX512)
    const __m512 a =
        _mm512_insertf32x8(_mm512_castps256_ps512(four(offsets)), four(offsets + 8), 1);
    const __m512 b =
        _mm512_insertf32x8(_mm512_castps256_ps512(four(offsets + 2)), four(offsets + 10), 1);
    return {{WordRun(_mm512_shuffle_ps(a, b, 0x88)), WordRun(_mm512_shuffle_ps(a, b, 0xdd))}};
#else
    const __m256 a = four(offsets);
    const __m256 b = four(offsets + 2);
    return {{WordRun(_mm256_shuffle_ps(a, b, 0x88)), WordRun(_mm256_shuffle_ps(a, b, 0xdd))}};
#endif
#else
    using Longs __attribute__((vector_size(16))) = std::int64_t;
    const auto one = [=](int i) { return read_as<std::int64_t>(base + offsets[i]); };
    const auto a = WordRun(Longs{one(0), one(1)});
    const auto b = WordRun(Longs{one(2), one(3)});
    return {{__builtin_shufflevector(a, b, 0, 2, 4, 6), __builtin_shufflevector(a, b, 1, 3, 5, 7)}};
#endif
}

/// Calls `block(from, to)` for each `width` elements. The last block goes back over part of the one
/// before, so the output must not be the input.
template <int width, class In, class Out>
TANDEM_INLINE void in_blocks(const In* from, Out* to, int64_t count, auto block) {
    if (count < width) {
        In inputs[width] = {};
        Out outputs[width];
        std::memcpy(inputs, from, count * sizeof(In));
        block(inputs, outputs);
        std::memcpy(to, outputs, count * sizeof(Out));
        return;
    }
    for (int64_t at = 0; at < count - width; at += width) {
        block(from + at, to + at);
    }
    block(from + count - width, to + count - width);
}

}  // namespace tandem::cpu::TANDEM_ISA
