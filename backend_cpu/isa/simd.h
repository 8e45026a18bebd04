// xsimd for the instruction set named by TANDEM_ISA, and the differences among its versions.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

// Each instruction set gets xsimd under a name of its own, so that the linker cannot share a
// function that was not inlined with code that must run on an older processor.
#define TANDEM_JOIN_TOKENS(a, b) a##b
#define TANDEM_JOIN(a, b) TANDEM_JOIN_TOKENS(a, b)
#define xsimd TANDEM_JOIN(tandem_xsimd_, TANDEM_ISA)
#include <xsimd/xsimd.hpp>

#include "isa/inline.h"
#include "isa/table.hpp"

namespace tandem::cpu::TANDEM_ISA {

#if defined(TANDEM_ISA_AVX512)
using Arch = xsimd::avx512bw;
#elif defined(TANDEM_ISA_AVX2)
using Arch = xsimd::fma3<xsimd::avx2>;
#elif defined(TANDEM_ISA_SSE2)
using Arch = xsimd::sse2;
#else
using Arch = xsimd::neon64;
#endif

/// 128-bit vectors, where `zip_lo` and `zip_hi` mean the same in every version.
#if defined(TANDEM_ISA_NEON)
using NarrowArch = xsimd::neon64;
#else
using NarrowArch = xsimd::sse2;
#endif

template <class T>
using Vector = xsimd::batch<T, Arch>;
using Floats = Vector<float>;

template <class T>
inline constexpr int lanes_of = static_cast<int>(Vector<T>::size);
inline constexpr int lanes = lanes_of<float>;

#if defined(TANDEM_ISA_AVX512) || defined(TANDEM_ISA_NEON)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

inline constexpr float infinity = __builtin_inff();

template <class T>
TANDEM_INLINE Vector<T> load(const T* from) {
    return Vector<T>::load_unaligned(from);
}

template <class T>
TANDEM_INLINE void store(T* to, Vector<T> value) {
    value.store_unaligned(to);
}

#if defined(TANDEM_ISA_AVX512)
TANDEM_INLINE __mmask64 first_bytes(int64_t count) { return ~0ULL >> (64 - count); }
#elif defined(TANDEM_ISA_AVX2)
TANDEM_INLINE __m256i first_words(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

/// Loads from one element up to a whole vector. The other lanes are 0.
template <class T>
TANDEM_INLINE Vector<T> load(const T* from, int64_t count) {
#if defined(TANDEM_ISA_AVX512)
    return typename Vector<T>::register_type(
        _mm512_maskz_loadu_epi8(first_bytes(count * sizeof(T)), from));
#else
#if defined(TANDEM_ISA_AVX2)
    if constexpr (std::is_same_v<T, float>) {
        return _mm256_maskload_ps(from, first_words(count));
    }
#endif
    if (count == lanes_of<T>) {
        return load(from);
    }
    T staged[lanes_of<T>] = {};
    std::memcpy(staged, from, count * sizeof(T));
    return load(staged);
#endif
}

/// Keeps the first `count` lanes, and puts `filler` in the others.
TANDEM_INLINE Floats first_or(Floats value, int64_t count, float filler) {
    constexpr float numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return xsimd::select(load(numbers) < Floats(static_cast<float>(count)), value, Floats(filler));
}

/// Stores from one element up to a whole vector.
template <class T>
TANDEM_INLINE void store(T* to, Vector<T> value, int64_t count) {
#if defined(TANDEM_ISA_AVX512)
    _mm512_mask_storeu_epi8(to, first_bytes(count * sizeof(T)), __m512i(value.data));
#else
    // AVX2's masked store takes some forty cycles on AMD processors.
    T staged[lanes_of<T>];
    store(staged, value);
    const T* from = staged;
    TANDEM_UNROLL
    for (int piece = lanes_of<T>; piece > 0; piece /= 2) {
        if ((count & piece) != 0) {
            std::memcpy(to, from, piece * sizeof(T));
            to += piece;
            from += piece;
        }
    }
#endif
}

/// Moves a pointer in unrolled code. The compiler would rather work out every address beforehand,
/// and then has too few registers to hold them.
template <class T>
TANDEM_INLINE void advance(T*& pointer, int64_t step) {
    pointer += step;
    asm volatile("" : "+r"(pointer));
}

/// a * b + c, fused where the processor can. xsimd 8's AVX-512 `fma` is not.
TANDEM_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(TANDEM_ISA_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#else
    return xsimd::fma(a, b, c);
#endif
}

// The steps of a register tile. Where it leaves few registers spare, compilers that are free to
// reorder its steps spill accumulators, which costs a tenth of the speed or more.

TANDEM_INLINE void accumulate(Floats& sum, Floats a, Floats b) {
#if defined(TANDEM_ISA_AVX2)
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.data) : "x"(a.data), "x"(b.data));
#else
    sum = multiply_add(a, b, sum);
#endif
}

/// Adds a0 * b0 + a1 * b1 in each lane, where a and b hold pairs of i16.
TANDEM_INLINE void accumulate(Vector<int>& sum, Vector<int> a, Vector<int> b) {
#if defined(__AVX2__)
    decltype(sum.data) products;
    asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                 : "+v"(sum.data), "=&v"(products)
                 : "v"(a.data), "v"(b.data));
#elif defined(TANDEM_ISA_SSE2)
    sum += Vector<int>(_mm_madd_epi16(a, b));
#else
    const int16x8_t left = vreinterpretq_s16_s32(a);
    const int16x8_t right = vreinterpretq_s16_s32(b);
    sum += Vector<int>(vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                                  vmull_high_s16(left, right)));
#endif
}

/// One-instruction max and min that keep a NaN in x. xsimd 14 swaps which operand that must be.
template <class V>
TANDEM_INLINE V at_least(V x, std::type_identity_t<V> bound) {
    return XSIMD_VERSION_MAJOR >= 14 ? xsimd::max(x, bound) : xsimd::max(bound, x);
}
template <class V>
TANDEM_INLINE V at_most(V x, std::type_identity_t<V> bound) {
    return XSIMD_VERSION_MAJOR >= 14 ? xsimd::min(x, bound) : xsimd::min(bound, x);
}

/// Lane i becomes lane i ^ distance.
template <int distance, class T, int... lane>
TANDEM_INLINE Vector<T> exchange_lanes(Vector<T> value, std::integer_sequence<int, lane...>) {
    using Plain __attribute__((vector_size(sizeof(value)))) = T;
    const auto plain = __builtin_bit_cast(Plain, value.data);
    return __builtin_bit_cast(decltype(value.data),
                              __builtin_shufflevector(plain, plain, (lane ^ distance)...));
}

/// Lane i becomes lane `sources[i]`.
TANDEM_INLINE Floats permuted(Floats value, Vector<int> sources) {
#if defined(TANDEM_ISA_AVX512)
    return _mm512_permutexvar_ps(sources, value);
#elif defined(TANDEM_ISA_AVX2)
    return _mm256_permutevar8x32_ps(value, sources);
#else
    float values[lanes];
    int places[lanes];
    store(values, value);
    store(places, sources);
    return {values[places[0]], values[places[1]], values[places[2]], values[places[3]]};
#endif
}

/// Combines all the lanes of a vector with an elementwise function.
template <class T, int distance = lanes_of<T> / 2, class Combine>
TANDEM_INLINE T fold_lanes(Vector<T> value, Combine combine) {
    if constexpr (distance == 0) {
        T staged[lanes_of<T>];
        store(staged, value);
        return staged[0];
    } else {
        const auto other =
            exchange_lanes<distance>(value, std::make_integer_sequence<int, lanes_of<T>>());
        return fold_lanes<T, distance / 2>(combine(value, other), combine);
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
