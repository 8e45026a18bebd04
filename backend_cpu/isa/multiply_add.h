// The instructions that multiply two vectors of KGroups and add the result to accumulators.
#pragma once

#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA {

/// f32, or pairs of i16.
template <class T>
struct MultiplyAdd {
    using Lane = T;
    static TANDEM_INLINE void apply(Vector<T>& acc, Vector<T> a, Vector<T> b) {
        accumulate(acc, a, b);
    }
};

#if defined(TANDEM_ISA_AVX512)
#define TANDEM_VNNI(name, acc, a, b) \
    asm volatile(name " %2, %1, %0" : "+v"((acc).data) : "v"((a).data), "v"((b).data))
#elif defined(TANDEM_ISA_AVX2)
#define TANDEM_VNNI(name, acc, a, b) \
    asm volatile("%{vex%} " name " %2, %1, %0" : "+x"((acc).data) : "x"((a).data), "x"((b).data))
#endif

#if defined(__AVX2__)
struct VnniPairs {
    using Lane = int;
    static TANDEM_INLINE void apply(Vector<int>& acc, Vector<int> a, Vector<int> b) {
        TANDEM_VNNI("vpdpwssd", acc, a, b);
    }
};
#endif

#if !defined(TANDEM_ISA_SSE2)
/// u8 by i8, but on AArch64 i8 by i8.
struct ByteDot {
    using Lane = int;
    static TANDEM_INLINE void apply(Vector<int>& acc, Vector<int> a, Vector<int> b) {
#if defined(TANDEM_ISA_NEON)
        asm(".arch armv8.2-a+dotprod; sdot %0.4s, %1.16b, %2.16b"
            : "+w"(acc.data)
            : "w"(a.data), "w"(b.data));
#else
        TANDEM_VNNI("vpdpbusd", acc, a, b);
#endif
    }
};
#endif
#undef TANDEM_VNNI

#if defined(TANDEM_ISA_AVX512)
struct Bf16Pairs {
    using Lane = float;
    static TANDEM_INLINE void apply(Floats& acc, Floats a, Floats b) {
        asm volatile("vdpbf16ps %2, %1, %0" : "+v"(acc.data) : "v"(a.data), "v"(b.data));
    }
};
#endif

#if defined(TANDEM_ISA_NEON)
/// `smmla` takes two rows by two columns, and two KGroups of each.
struct ByteMatrices : ByteDot {
    /// The first `steps` pairs of KGroups, into accumulators of 0. An odd row goes by `sdot`.
    template <int rows, int vectors>
    static TANDEM_INLINE void multiply(Vector<int> (&acc)[rows][vectors], const int* a, int64_t lda,
                                       const int* b, int64_t width, int64_t steps) {
        const auto smmla = [](Vector<int>& square, int32x4_t two_rows, int32x4_t two_columns) {
            asm(".arch armv8.2-a+dotprod+i8mm; smmla %0.4s, %1.16b, %2.16b"
                : "+w"(square.data)
                : "w"(two_rows), "w"(two_columns));
        };
        for (; steps > 0; --steps, a += 2, b += 2 * width) {
            TANDEM_FOR (v, vectors) {
                const Vector<int> first = load(b + v * lanes);
                const Vector<int> second = load(b + width + v * lanes);
                TANDEM_FOR (pair, rows / 2) {
                    const int* row = a + 2 * pair * lda;
                    const int32x4_t both = vcombine_s32(vld1_s32(row), vld1_s32(row + lda));
                    smmla(acc[2 * pair][v], both, vzip1q_s32(first, second));
                    smmla(acc[2 * pair + 1][v], both, vzip2q_s32(first, second));
                }
                if constexpr (rows % 2 == 1) {
                    apply(acc[rows - 1][v], Vector<int>(a[(rows - 1) * lda]), first);
                    apply(acc[rows - 1][v], Vector<int>(a[(rows - 1) * lda + 1]), second);
                }
            }
        }
        TANDEM_FOR (i, rows / 2 * vectors) {
            Vector<int>& left = acc[i / vectors * 2][i % vectors];
            Vector<int>& right = acc[i / vectors * 2 + 1][i % vectors];
            const int32x4_t upper = vcombine_s32(vget_low_s32(left), vget_low_s32(right));
            right = vcombine_s32(vget_high_s32(left), vget_high_s32(right));
            left = upper;
        }
    }
};
#endif

}  // namespace tandem::cpu::TANDEM_ISA
