// Copies of blocks, as they are or transposed.
#include "isa/entries.h"
#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using Word = std::uint32_t;
using Quad = xsimd::batch<Word, NarrowArch>;

/// With three rows, the last is used twice, and each store runs one word past its column.
template <int rows>
TANDEM_INLINE void transpose_4x4(const Word* source, int64_t source_stride, Word* target,
                                 int64_t target_stride) {
    const auto row = [&](int r) {
        return Quad::load_unaligned(source + smaller(r, rows - 1) * source_stride);
    };
    const Quad even[] = {xsimd::zip_lo(row(0), row(2)), xsimd::zip_hi(row(0), row(2))};
    const Quad odd[] = {xsimd::zip_lo(row(1), row(3)), xsimd::zip_hi(row(1), row(3))};
    for (int64_t half = 0; half < 2; ++half) {
        xsimd::zip_lo(even[half], odd[half]).store_unaligned(target + 2 * half * target_stride);
        xsimd::zip_hi(even[half], odd[half])
            .store_unaligned(target + (2 * half + 1) * target_stride);
    }
}

using Line __attribute__((vector_size(sizeof(Floats)))) = Word;

/// Rows r and r + span swap the runs of `span` lanes that lie off their diagonal.
template <int span, int... lane>
TANDEM_INLINE void swap_runs(Line (&rows)[lanes], std::integer_sequence<int, lane...> all) {
    TANDEM_FOR (r, lanes) {
        if ((r & span) == 0) {
            const Line a = rows[r];
            const Line b = rows[r + span];
            rows[r] =
                __builtin_shufflevector(a, b, ((lane & span) == 0 ? lane : lanes + lane - span)...);
            rows[r + span] =
                __builtin_shufflevector(a, b, ((lane & span) == 0 ? lane + span : lanes + lane)...);
        }
    }
    if constexpr (span > 1) {
        swap_runs<span / 2>(rows, all);
    }
}

/// Whole vectors are read and written, so rows that share a cache set do not evict each other.
TANDEM_INLINE void transpose_square(const Word* source, int64_t source_stride, Word* target,
                                    int64_t target_stride) {
    Line rows[lanes];
    TANDEM_FOR (r, lanes) {
        std::memcpy(&rows[r], source + r * source_stride, sizeof(Line));
    }
    swap_runs<lanes / 2>(rows, std::make_integer_sequence<int, lanes>());
    TANDEM_FOR (r, lanes) {
        std::memcpy(target + r * target_stride, &rows[r], sizeof(Line));
    }
}

template <int width>
TANDEM_INLINE void move(const Word* source, Word* target) {
    if constexpr (width == lanes) {
        store(target, load(source));
    } else {
        std::memcpy(target, source, width * sizeof(Word));
    }
}

/// Each row has at least `width` words. Its last move overlaps the one before.
template <int width>
TANDEM_INLINE void copy_rows(BlockCopy block) {
    const auto* source = static_cast<const Word*>(block.source);
    auto* target = static_cast<Word*>(block.target);
    constexpr int64_t rows_ahead = 4;
    const int64_t last = block.columns - width;
    for (int64_t row = 0; row < block.rows; ++row) {
        for (int64_t column = 0; column < last; column += width) {
            __builtin_prefetch(source + rows_ahead * block.source_stride + column);
            move<width>(source + column, target + column);
            advance(source, 0);  // Or the compiler would make the loop a call of memcpy.
        }
        move<width>(source + last, target + last);
        source += block.source_stride;
        target += block.target_stride;
    }
}

/// An element at a time.
TANDEM_INLINE void transpose_rest(const BlockCopy& block, int64_t first_column) {
    const auto* source = static_cast<const char*>(block.source);
    auto* target = static_cast<char*>(block.target);
    for (int64_t row = 0; row < block.rows; ++row) {
        for (int64_t column = first_column; column < block.columns; ++column) {
            std::memcpy(target + (column * block.target_stride + row) * sizeof(Word),
                        source + (row * block.source_stride + column) * sizeof(Word), sizeof(Word));
        }
    }
}

/// The last square each way overlaps the one before.
template <int side, auto turn>
TANDEM_INLINE void in_squares(const BlockCopy block) {
    const auto* source = static_cast<const Word*>(block.source);
    auto* target = static_cast<Word*>(block.target);
    for (int64_t across = 0; across < block.columns; across += side) {
        for (int64_t down = 0; down < block.rows; down += side) {
            const int64_t row = smaller(down, block.rows - side);
            const int64_t column = smaller(across, block.columns - side);
            turn(source + row * block.source_stride + column, block.source_stride,
                 target + column * block.target_stride + row, block.target_stride);
        }
    }
}

}  // namespace

void copy(const BlockCopy& block) {
    if (block.columns >= lanes) {
        copy_rows<lanes>(block);
    } else if (block.columns >= 4) {
        copy_rows<4>(block);
    } else if (block.columns > 0) {
        copy_rows<1>(block);
    }
}

void transpose(const BlockCopy& block) {
    const auto* source = static_cast<const Word*>(block.source);
    auto* target = static_cast<Word*>(block.target);
    if (block.rows == 3 && block.target_stride == 3) {  // Colour planes into pixels.
        int64_t column = 0;
        for (; column + 4 < block.columns; column += 4) {
            transpose_4x4<3>(source + column, block.source_stride, target + column * 3, 3);
        }
        return transpose_rest(block, column);
    }
    if (block.rows == 2 && block.target_stride == 2) {  // Two halves into pairs.
        int64_t column = 0;
        for (; column + 4 <= block.columns; column += 4) {
            const Quad first = Quad::load_unaligned(source + column);
            const Quad second = Quad::load_unaligned(source + block.source_stride + column);
            xsimd::zip_lo(first, second).store_unaligned(target + 2 * column);
            xsimd::zip_hi(first, second).store_unaligned(target + 2 * column + 4);
        }
        return transpose_rest(block, column);
    }
    const int64_t least = smaller(block.rows, block.columns);
    if (least >= lanes) {
        in_squares<lanes, transpose_square>(block);
    } else if (least >= 4) {
        in_squares<4, transpose_4x4<4>>(block);
    } else {
        transpose_rest(block, 0);
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
