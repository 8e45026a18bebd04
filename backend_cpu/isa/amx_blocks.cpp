// Quantised weights times many rows of int8 activations on AMX, with the bits of blocks_int8.cpp.
// Each block has scales of its own, so its integer sums leave the tiles, a few blocks at a time.
#if defined(TANDEM_ISA_AVX512)
#include "isa/amx.h"
#include "isa/blocks.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr int64_t blocks_together = 4;
constexpr int64_t most_rows = 128;
constexpr int64_t strip_sums = 2 * tile_side * panel_columns;

/// Some blocks' codes as bytes, in the rows of a GEMM's panel. They are less the default zero point
/// unless they have their own.
TANDEM_INLINE void unpack_blocks(const BlockPanel& b, int64_t first, int64_t count, KGroup* to) {
    for_bits(b.bits, [&]<int bits>() {
        constexpr int unit_words = unit_codes * bits / 32 * panel_columns;
        const int64_t units = b.block_size / unit_codes;
        const int* words = reinterpret_cast<const int*>(b.codes) + first * units * unit_words;
        const __m512i zero =
            _mm512_set1_epi8(static_cast<char>(b.zeros.data != nullptr ? 0 : 1 << (bits - 1)));
        for (int64_t left = count * units; left > 0; --left) {
            prefetch_ahead(words, unit_words * 4);
            TANDEM_FOR (v, panel_vectors) {
                Quads codes;
                unpack_unit<bits>(words + v * lanes, codes);
                TANDEM_FOR (i, 4) {
                    _mm512_store_si512(to + i * panel_columns + v * lanes,
                                       _mm512_sub_epi8(codes[i], zero));
                }
            }
            words += unit_words;
            to += int64_t{4} * panel_columns;
        }
    });
}

/// Adds `count` blocks' integer sums to a strip's totals. `steps` are those of its first row.
template <bool has_zeros, int count>
__attribute__((flatten)) void add_scaled(const BlockPanel& b, int64_t first,
                                         const ActivationBlock* steps, const KGroup* sums,
                                         float* totals, int64_t rows) {
    Floats scales[count][panel_vectors];
    Floats zeros[count][panel_vectors];
    TANDEM_FOR (i, count * panel_vectors) {
        const int block = i / panel_vectors;
        const int v = i % panel_vectors;
        scales[block][v] = block_values(b.scales, first + block, v);
        zeros[block][v] = has_zeros ? block_values(b.zeros, first + block, v) : Floats(0.0F);
    }
    for (; rows > 0; --rows, steps += b.blocks, sums += panel_columns, totals += panel_columns) {
        TANDEM_FOR (v, panel_vectors) {
            Floats total = first == 0 ? Floats(0.0F) : load(totals + v * lanes);
            TANDEM_FOR (block, count) {
                const ActivationBlock& own = steps[first + block];
                Floats sum = xsimd::to_float(
                    load(reinterpret_cast<const int*>(sums) + block * strip_sums + v * lanes));
                sum = has_zeros ? multiply_add(zeros[block][v], Floats(-own.sum), sum) : sum;
                total = multiply_add(sum * own.step, scales[block][v], total);
            }
            store(totals + v * lanes, total);
        }
    }
}

template <bool has_zeros>
__attribute__((flatten, noinline)) void multiply_rows(const Int8Rows& a, const BlockPanel& b,
                                                      float* totals, int64_t m) {
    using Tiles =
        Accumulators<has_zeros ? TileProduct::i8_by_u8 : TileProduct::i8_by_i8, true, true>;
    alignas(64) KGroup codes[blocks_together * amx_longest_block / 4 * panel_columns];
    alignas(64) KGroup sums[blocks_together * strip_sums];
    const int64_t block_groups = b.block_size / 4;
    const int64_t depth = smaller(block_groups, tile_side);
    const int64_t lda = b.blocks * block_groups;
    const RowTiles rows(m);
    const TileShapes shapes(rows.height(), depth);
    for (int64_t first = 0, count = 0; first < b.blocks; first += count) {
        count = b.blocks - first >= blocks_together ? blocks_together : 1;
        unpack_blocks(b, first, count, codes);
        for (int64_t index = 0; index < rows.strips(); ++index) {
            const RowTiles::Strip strip = rows.strip(index);
            const KGroup* bytes =
                reinterpret_cast<const KGroup*>(a.bytes) + strip.row * lda + first * block_groups;
            for (int64_t block = 0, k = 0; block < count; ++block) {
                Tiles::clear();
                for (; k < (block + 1) * block_groups; k += depth) {
                    Tiles::add(bytes + k, lda, strip.lower_row * lda, codes + k * panel_columns);
                }
                Tiles::store(sums + block * strip_sums, strip.lower_row);
            }
            const int64_t row = strip.row + strip.repeated;
            const auto add =
                count == 1 ? add_scaled<has_zeros, 1> : add_scaled<has_zeros, blocks_together>;
            add(b, first, a.blocks + row * b.blocks, sums + strip.repeated * panel_columns,
                totals + row * panel_columns, strip.rows - strip.repeated);
        }
    }
}

}  // namespace

void amx_int8_blocks(const Int8Rows& a, const BlockPanel& b, float* c, int64_t ldc, int64_t m) {
    alignas(64) float totals[most_rows * panel_columns];
    for (int64_t first = 0; first < m; first += most_rows) {
        const int64_t rows = smaller(most_rows, m - first);
        const Int8Rows own{a.bytes + first * b.blocks * b.block_size, a.blocks + first * b.blocks};
        (b.zeros.data != nullptr ? multiply_rows<true> : multiply_rows<false>)(own, b, totals,
                                                                               rows);
        for (int64_t i = 0; i < rows * panel_vectors; ++i) {
            store_columns(c + (first + i / panel_vectors) * ldc, b, i % panel_vectors,
                          load(totals + i * lanes));
        }
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
#endif
