#include "isa/entries.h"
#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using Word = std::uint32_t;
using Quad = xsimd::batch<Word, NarrowArch>;

TANDEM_INLINE void transpose_4x4(const Word* source, int64_t source_stride, Word* target,
                                 int64_t target_stride) {
    const auto row = [&](int r) { return Quad::load_unaligned(source + r * source_stride); };
    const Quad even[] = {xsimd::zip_lo(row(0), row(2)), xsimd::zip_hi(row(0), row(2))};
    const Quad odd[] = {xsimd::zip_lo(row(1), row(3)), xsimd::zip_hi(row(1), row(3))};
    for (int64_t half = 0; half < 2; ++half) {
        xsimd::zip_lo(even[half], odd[half]).store_unaligned(target + 2 * half * target_stride);
        xsimd::zip_hi(even[half], odd[half])
            .store_unaligned(target + (2 * half + 1) * target_stride);
    }
}

/// The edges of a block, which are less than four wide or high.
TANDEM_INLINE void transpose_edge(const Transposition& block, int64_t first_row, int64_t last_row,
                                  int64_t first_column) {
    const auto* source = static_cast<const char*>(block.source);
    auto* target = static_cast<char*>(block.target);
    for (int64_t row = first_row; row < last_row; ++row) {
        for (int64_t column = first_column; column < block.columns; ++column) {
            std::memcpy(target + (column * block.target_stride + row) * sizeof(Word),
                        source + (row * block.source_stride + column) * sizeof(Word), sizeof(Word));
        }
    }
}

}  // namespace

void transpose(const Transposition& block) {
    const auto* source = static_cast<const Word*>(block.source);
    auto* target = static_cast<Word*>(block.target);
    const int64_t rows = block.rows / 4 * 4;
    const int64_t columns = block.columns / 4 * 4;
    for (int64_t column = 0; column < columns; column += 4) {
        for (int64_t row = 0; row < rows; row += 4) {
            transpose_4x4(source + row * block.source_stride + column, block.source_stride,
                          target + column * block.target_stride + row, block.target_stride);
        }
    }
    transpose_edge(block, 0, rows, columns);
    transpose_edge(block, rows, block.rows, 0);
}

}  // namespace tandem::cpu::TANDEM_ISA
