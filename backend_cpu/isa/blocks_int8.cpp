// Quantised weights times int8 activations. A lane is a column of C, and multiplies four codes by
// four bytes of A at once, so no sum crosses lanes. Integer accumulators last for one block.
#include "isa/blocks.h"
#include "isa/multiply_add.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// acc plus the sum of a unit's products, for codes below 16, which no i16 sum of them overflows.
struct NibbleProducts {
    static constexpr bool takes_bytes = false;

    static TANDEM_INLINE Ints add(Ints acc, const Quads& codes, const Quads& a) {
#if defined(TANDEM_ISA_AVX512)
        const auto pairs = [&](int i) { return _mm512_maddubs_epi16(codes[i], a[i]); };
        const auto sum = _mm512_add_epi16(_mm512_add_epi16(pairs(0), pairs(1)),
                                          _mm512_add_epi16(pairs(2), pairs(3)));
        return acc + Ints(_mm512_madd_epi16(sum, _mm512_set1_epi16(1)));
#elif defined(TANDEM_ISA_AVX2)
        const auto pairs = [&](int i) { return _mm256_maddubs_epi16(codes[i], a[i]); };
        const auto sum = _mm256_add_epi16(_mm256_add_epi16(pairs(0), pairs(1)),
                                          _mm256_add_epi16(pairs(2), pairs(3)));
        return acc + Ints(_mm256_madd_epi16(sum, _mm256_set1_epi16(1)));
#elif defined(TANDEM_ISA_SSE2)
        TANDEM_FOR (i, 4) {
            accumulate(acc, codes[i] & Ints(0x00ff00ff),
                       _mm_srai_epi16(_mm_slli_epi16(a[i], 8), 8));
            accumulate(acc, _mm_srli_epi16(codes[i], 8), _mm_srai_epi16(a[i], 8));
        }
        return acc;
#else
        int16x8_t low = vdupq_n_s16(0);
        int16x8_t high = low;
        TANDEM_FOR (i, 4) {
            const int8x16_t left = vreinterpretq_s8_s32(codes[i]);
            const int8x16_t right = vreinterpretq_s8_s32(a[i]);
            low = vmlal_s8(low, vget_low_s8(left), vget_low_s8(right));
            high = vmlal_high_s8(high, left, right);
        }
        return vpadalq_s16(acc, vpaddq_s16(low, high));
#endif
    }
};

#if !defined(TANDEM_ISA_SSE2)
/// The same by VNNI, or by Arm's dot product, whose bytes are signed.
struct DotProducts {
#if defined(TANDEM_ISA_NEON)
    static constexpr bool takes_bytes = false;
#else
    static constexpr bool takes_bytes = true;
#endif

    static TANDEM_INLINE Ints add(Ints acc, const Quads& codes, const Quads& a) {
        TANDEM_FOR (i, 4) {
            ByteDot::apply(acc, codes[i], a[i]);
        }
        return acc;
    }
};
#endif

template <class Products, int bits, int rows>
TANDEM_INLINE void add_unit(Ints (&acc)[rows][panel_vectors], const int* words, const int* a,
                            int64_t lda) {
    constexpr bool in_halves = bits == 8 && !Products::takes_bytes;
    Quads codes[panel_vectors];
    Quads high_codes[panel_vectors];
    TANDEM_FOR (v, panel_vectors) {
        unpack_unit<bits, in_halves ? 4 : bits>(words + v * lanes, codes[v]);
        if constexpr (in_halves) {
            unpack_unit<bits, 4>(words + v * lanes, high_codes[v], 4);
        }
    }
    TANDEM_FOR (r, rows) {
        const int* row = a + r * lda;
        const Quads bytes = {Ints(row[0]), Ints(row[1]), Ints(row[2]), Ints(row[3])};
        TANDEM_FOR (v, panel_vectors) {
            acc[r][v] = Products::add(acc[r][v], codes[v], bytes);
            if constexpr (in_halves) {
                acc[r][v] += Products::add(Ints(0), high_codes[v], bytes) << 4;
            }
        }
    }
}

template <class Products, int bits, int rows>
__attribute__((flatten, noinline)) void int8_tile(const Int8Rows& all, const BlockPanel& panel,
                                                  int64_t row, float* c, int64_t ldc) {
    constexpr int unit_words = unit_codes * bits / 32 * panel_columns;
    const BlockPanel b = panel;
    const int64_t lda = b.blocks * b.block_size / 4;
    const int* a = reinterpret_cast<const int*>(all.bytes) + row * lda;
    const ActivationBlock* steps = all.blocks + row * b.blocks;
    const int* words = reinterpret_cast<const int*>(b.codes);
    const bool has_zeros = b.zeros.data != nullptr;

    Floats sums[rows][panel_vectors];
    TANDEM_FOR (i, rows * panel_vectors) {
        sums[i / panel_vectors][i % panel_vectors] = Floats(0.0F);
    }
    for (int64_t block = 0; block < b.blocks; ++block, ++steps) {
        Ints acc[rows][panel_vectors];
        TANDEM_FOR (i, rows * panel_vectors) {
            const int r = i / panel_vectors;
            acc[r][i % panel_vectors] = Ints(has_zeros ? 0 : steps[r * b.blocks].initial);
        }
        for (int64_t left = b.block_size; left > 0; left -= unit_codes) {
            if constexpr (rows == 1) {
                prefetch_ahead(words, unit_words * 4);
            }
            add_unit<Products, bits>(acc, words, a, lda);
            words += unit_words;
            a += unit_codes / 4;
        }
        if constexpr (rows == 1) {
            prefetch_scales(b.scales, block);
        }
        TANDEM_FOR (v, panel_vectors) {
            const Floats scale = block_values(b.scales, block, v);
            TANDEM_FOR (r, rows) {
                const ActivationBlock& own = steps[r * b.blocks];
                Floats sum = xsimd::to_float(acc[r][v]);
                if (has_zeros) {
                    sum = multiply_add(block_values(b.zeros, block, v), Floats(-own.sum), sum);
                }
                sums[r][v] = multiply_add(sum * own.step, scale, sums[r][v]);
            }
        }
    }
    TANDEM_FOR (i, rows * panel_vectors) {
        const int r = i / panel_vectors;
        store_columns(c + (row + r) * ldc, b, i % panel_vectors, sums[r][i % panel_vectors]);
    }
}

template <class Products>
void multiply_int8(const Int8Rows& a, const BlockPanel& b, float* c, int64_t ldc, int64_t m) {
    for_bits(b.bits, [&]<int bits>() {
        constexpr int tile_rows = 4;
        int64_t row = 0;
        for (; row + tile_rows <= m; row += tile_rows) {
            int8_tile<Products, bits, tile_rows>(a, b, row, c, ldc);
        }
        for (; row < m; ++row) {
            int8_tile<Products, bits, 1>(a, b, row, c, ldc);
        }
    });
}

#if defined(TANDEM_ISA_AVX512)
void multiply_int8_by_amx(const Int8Rows& a, const BlockPanel& b, float* c, int64_t ldc,
                          int64_t m) {
    const bool fills_tiles = m >= 16 && b.block_size >= 32 && b.block_size <= amx_longest_block;
    (fills_tiles ? amx_int8_blocks : multiply_int8<DotProducts>)(a, b, c, ldc, m);
}
#endif

/// Narrows a unit's integers, in the order of `unpack_unit`.
template <int bits, int... i>
TANDEM_INLINE void store_unit(const int* values, std::int8_t* to,
                              std::integer_sequence<int, i...>) {
    constexpr int planes = 8 / bits;
    using Wide __attribute__((vector_size(4 * unit_codes))) = int;
    using Narrow __attribute__((vector_size(unit_codes))) = std::int8_t;
    Wide wide;
    std::memcpy(&wide, values, sizeof(wide));
    const auto bytes = __builtin_convertvector(wide, Narrow);
    const Narrow ordered = __builtin_shufflevector(
        bytes, bytes, (i / 4 / planes * 4 * planes + i % 4 * planes + i / 4 % planes)...);
    std::memcpy(to, &ordered, sizeof(ordered));
}

template <int bits>
TANDEM_INLINE ActivationBlock quantize_block(const float* x, int64_t size, std::int8_t* to) {
    // As integers, magnitudes keep their order, and NaN is above them all.
    const auto greater = [](Ints a, Ints b) { return xsimd::max(a, b); };
    Ints magnitudes(0);
    for (int64_t i = 0; i < size; i += lanes) {
        const Floats values = load(x + i);
        magnitudes = greater(magnitudes, __builtin_bit_cast(Ints, values) & Ints(0x7fffffff));
    }
    const auto largest = __builtin_bit_cast(float, fold_lanes(magnitudes, greater));
    const bool scalable = largest >= 0x1p-100F && largest < infinity;  // NaN is not.
    if (!scalable) {
        std::memset(to, 0, size);
        return {largest * 0, 0, 0};
    }
    const Floats factor(127 / largest);
    Ints total(0);
    for (int64_t first = 0; first < size; first += unit_codes) {
        int unit[unit_codes];
        TANDEM_FOR (v, unit_codes / lanes) {
            const Ints rounded =
                xsimd::to_int(xsimd::nearbyint(load(x + first + v * lanes) * factor));
            total += rounded;
            store(unit + v * lanes, rounded);
        }
        store_unit<bits>(unit, to + first, std::make_integer_sequence<int, unit_codes>());
    }
    const int sum = fold_lanes(total, [](Ints a, Ints b) { return a + b; });
    return {largest / 127, static_cast<float>(sum), -sum * (1 << (bits - 1))};
}

}  // namespace

__attribute__((flatten)) void quantize_row(const float* row, int64_t blocks, int64_t block_size,
                                           int bits, Int8Rows to) {
    for_bits(bits, [&]<int known_bits>() {
        for (int64_t block = 0, at = 0; block < blocks; ++block, at += block_size) {
            to.blocks[block] = quantize_block<known_bits>(row + at, block_size, to.bytes + at);
        }
    });
}

constinit const Int8BlockKernel int8_block_kernels[] = {
#if defined(TANDEM_ISA_AVX512)
    {"int8 amx ", CpuFeature::amx, multiply_int8_by_amx},
#endif
#if defined(__AVX2__)
    {"int8 vnni ", lanes == 16 ? CpuFeature::avx512_vnni : CpuFeature::avx_vnni,
     multiply_int8<DotProducts>},
#elif defined(TANDEM_ISA_NEON)
    {"int8 dot ", CpuFeature::neon_dot, multiply_int8<DotProducts>},
#endif
    {"int8 ", CpuFeature::none, multiply_int8<NibbleProducts>}};

}  // namespace tandem::cpu::TANDEM_ISA
