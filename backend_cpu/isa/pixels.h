// What the image micro-kernels share. They are plain loops that the compiler vectorises, and
// vectors of one pixel.
#pragma once

#if defined(TANDEM_ISA_NEON)
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#include <cstring>
#include <type_traits>
#include <utility>

#include "isa/image_table.hpp"
#include "isa/inline.h"

namespace tandem::cpu::TANDEM_ISA {

using Byte = std::uint8_t;
using Bytes16 __attribute__((vector_size(16))) = Byte;
using Words4 __attribute__((vector_size(16))) = std::int32_t;
using Pixel __attribute__((vector_size(16))) = float;

/// For gray and the orders of RGB.
TANDEM_INLINE int stored_channels(imaging::Color color) {
    return color == imaging::Color::gray ? 1 : color <= imaging::Color::bgr ? 3 : 4;
}

TANDEM_INLINE bool starts_blue(imaging::Color color) {
    return color == imaging::Color::bgr || color == imaging::Color::bgra;
}

template <class T>
TANDEM_INLINE T read_as(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof(value));
    return value;
}

template <class T>
TANDEM_INLINE void write_at(void* to, T value) {
    std::memcpy(to, &value, sizeof(value));
}

/// Four values from a pixel's first on, whatever its channels.
TANDEM_INLINE Pixel four_from(const float* from) { return read_as<Pixel>(from); }
TANDEM_INLINE Pixel four_from(const Byte* from) {
    const auto bytes = __builtin_bit_cast(Bytes16, Words4{read_as<std::int32_t>(from)});
#if defined(__AVX2__)
    return _mm_cvtepi32_ps(_mm_cvtepu8_epi32(__m128i(bytes)));
#else
    const Bytes16 spread = __builtin_shufflevector(bytes, Bytes16{}, 0, 17, 18, 19, 1, 21, 22, 23,
                                                   2, 25, 26, 27, 3, 29, 30, 31);
    return __builtin_convertvector(__builtin_bit_cast(Words4, spread), Pixel);
#endif
}

/// The same, with no read past the pixel.
template <int channels, class T>
TANDEM_INLINE Pixel pixel_from(const T* from) {
    T staged[4] = {};
    std::memcpy(staged, from, channels * sizeof(T));
    return four_from(staged);
}

/// For numbers and for vectors. A NaN on either side is the result.
// NOLINTBEGIN(misc-redundant-expression)
template <class T>
TANDEM_INLINE T lesser(T a, T b) {
    const T chosen = b < a ? b : a;
    return b == b ? chosen : b;
}

template <class T>
TANDEM_INLINE T greater(T a, T b) {
    const T chosen = b > a ? b : a;
    return b == b ? chosen : b;
}
// NOLINTEND(misc-redundant-expression)

#define TANDEM_BY_CHANNELS(function, T) \
    (channels == 1 ? function<T, 1> : channels == 3 ? function<T, 3> : function<T, 4>)

void recolor(DType dtype, const ColorRow& row);
void decode_yuv(const ColorRow& row);
CombineFunction weigh(DType from, DType to);
void fixed_down(const RowTerms& job);
void fixed_across(const RowTerms& job);
void whole_across(const RowTerms& job);
CombineFunction extreme(DType dtype, bool greatest);
MedianFunction median(DType dtype, int64_t size);
void widen_row(const Byte* from, float* to, int64_t count);
void narrow_row(const float* from, Byte* to, int64_t count);
void normalise_row(const NormalisedRow& row);
TapsFunction row_taps(DType dtype, int64_t channels);
WarpFunction warp(DType dtype, int64_t channels);
void gradient(const GradientRow& row);
void peaks(const PeakRow& row);
void accumulate(const Byte* row, std::int32_t* sums, int64_t count);
void running_sums(const std::int32_t* terms, std::int32_t* sums, int64_t count);

}  // namespace tandem::cpu::TANDEM_ISA
