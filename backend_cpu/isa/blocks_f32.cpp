// Quantised weights times f32 activations. One row meets the weights as they are decoded in
// registers. For more, a part of a panel is widened into the cache for the f32 GEMM.
#include "isa/blocks.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// The entries of a table of 16 that the low four bits of each lane name.
TANDEM_INLINE Floats look_up(const float* table, Ints codes) {
#if defined(TANDEM_ISA_AVX512)
    return _mm512_permutexvar_ps(codes, load(table));
#elif defined(TANDEM_ISA_AVX2)
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(load(table), codes),
                            _mm256_permutevar8x32_ps(load(table + 8), codes),
                            _mm256_castsi256_ps(codes << 28));
#else
    int indices[lanes];
    store(indices, codes & Ints(15));
    return {table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
#endif
}

/// Calls `visit(k, its position in its word, weights before their scale)` for each row of a block,
/// in vector v of a panel.
template <int bits, bool by_table, class Visit>
TANDEM_INLINE void decode_block(const BlockPanel& b, int64_t block, int v, Visit visit) {
    constexpr int word_codes = 32 / bits;
    const Floats zero = b.zeros.data != nullptr ? block_values(b.zeros, block, v)
                                                : Floats(static_cast<float>(1 << (bits - 1)));
    const int* words = reinterpret_cast<const int*>(b.codes) +
                       block * (b.block_size / word_codes) * panel_columns + v * lanes;
    for (int64_t k = 0; k < b.block_size; k += word_codes, words += panel_columns) {
        prefetch_ahead(words, 1);
        const Ints word = load(words);
        TANDEM_FOR (i, word_codes) {
            const Ints codes = word >> (i * bits);
            if constexpr (by_table) {
                visit(k + i, i, look_up(b.code_values, codes));
            } else {
                visit(k + i, i, xsimd::to_float(codes & Ints((1 << bits) - 1)) - zero);
            }
        }
    }
}

/// Calls `body.template operator()<bits, by_table>()`. With AVX-512 a table is the quicker way.
template <class Body>
TANDEM_INLINE void for_format(const BlockPanel& b, Body body) {
    if (b.has_codebook || (lanes == 16 && b.code_values != nullptr)) {
        body.template operator()<4, true>();
    } else {
        for_bits(b.bits, [&]<int bits>() { body.template operator()<bits, false>(); });
    }
}

}  // namespace

__attribute__((flatten)) void multiply_row(const float* a, const BlockPanel& panel, float* c) {
    const BlockPanel b = panel;
    Floats sums[panel_vectors];
    TANDEM_FOR (v, panel_vectors) {
        sums[v] = Floats(0.0F);
    }
    for_format(b, [&]<int bits, bool by_table>() {
        for (int64_t block = 0; block < b.blocks; ++block, a += b.block_size) {
            prefetch_scales(b.scales, block);
            TANDEM_FOR (v, panel_vectors) {
                Floats acc[4] = {0.0F, 0.0F, 0.0F, 0.0F};
                decode_block<bits, by_table>(b, block, v, [&](int64_t k, int i, Floats weights) {
                    acc[i % 4] = multiply_add(weights, Floats(a[k]), acc[i % 4]);
                });
                sums[v] = multiply_add((acc[0] + acc[1]) + (acc[2] + acc[3]),
                                       block_values(b.scales, block, v), sums[v]);
            }
        }
    });
    TANDEM_FOR (v, panel_vectors) {
        store_columns(c, b, v, sums[v]);
    }
}

__attribute__((flatten)) void widen_blocks(const BlockPanel& panel, int64_t first, int64_t count,
                                           float* to, int64_t stride) {
    const BlockPanel b = panel;
    for_format(b, [&]<int bits, bool by_table>() {
        for (int64_t block = first; block < first + count; ++block, to += b.block_size * stride) {
            for (int v = 0; v < panel_vectors && v * lanes < b.columns; ++v) {
                const Floats scale = block_values(b.scales, block, v);
                decode_block<bits, by_table>(b, block, v, [&](int64_t k, int, Floats weights) {
                    store(to + k * stride + v * lanes, weights * scale);
                });
            }
        }
    });
}

}  // namespace tandem::cpu::TANDEM_ISA
