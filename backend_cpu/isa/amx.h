// Intel's AMX: eight tile registers of up to 16 rows of 64 bytes. They are used like this:
//
//                 B: tmm6  tmm7
//         A: tmm4    tmm0  tmm1
//            tmm5    tmm2  tmm3
//
// A row of an A tile is up to 16 KGroups of one row of A, and a row of a B tile is one KGroup of
// each of 16 columns, as in a panel.
#pragma once

#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA {

inline constexpr int tile_side = 16;

/// Gives the registers their shapes, and gives them back to the system afterwards, which then need
/// not save them when it switches threads.
class TileShapes {
public:
    /// A and the accumulators have `rows` rows, and `k` KGroups are multiplied at once.
    TANDEM_INLINE TileShapes(int64_t rows, int64_t k) {
        struct alignas(64) {
            std::uint8_t palette = 1;
            std::uint8_t unused[15] = {};
            std::uint16_t row_bytes[16] = {};
            std::uint8_t rows[16] = {};
        } shapes;
        TANDEM_FOR (tile, 8) {
            shapes.row_bytes[tile] = tile == 4 || tile == 5 ? 4 * k : 4 * tile_side;
            shapes.rows[tile] = tile < 6 ? rows : k;
        }
        asm volatile("ldtilecfg %0" : : "m"(shapes));
    }
    TileShapes(const TileShapes&) = delete;
    TileShapes& operator=(const TileShapes&) = delete;
    TANDEM_INLINE ~TileShapes() { asm volatile("tilerelease"); }
};

template <int tile>
TANDEM_INLINE void zero_tile() {
    asm volatile("tilezero %%tmm%c0" : : "i"(tile));
}

template <int tile>
TANDEM_INLINE void load_tile(const KGroup* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(tile) : "memory");
}

template <int tile>
TANDEM_INLINE void store_tile(KGroup* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "i"(tile) : "memory");
}

enum class TileProduct { bf16, i8_by_i8, u8_by_i8, i8_by_u8 };

/// Adds the product of A's tile `down` and B's tile `across` to their accumulators.
template <TileProduct product, int down, int across>
TANDEM_INLINE void multiply_tiles() {
#define TANDEM_PRODUCT(kind, name)                                              \
    if constexpr (product == TileProduct::kind) {                               \
        asm volatile(name " %%tmm%c2, %%tmm%c1, %%tmm%c0"                       \
                     :                                                          \
                     : "i"(2 * down + across), "i"(4 + down), "i"(6 + across)); \
    }
    TANDEM_PRODUCT(bf16, "tdpbf16ps")
    TANDEM_PRODUCT(i8_by_i8, "tdpbssd")
    TANDEM_PRODUCT(u8_by_i8, "tdpbusd")
    TANDEM_PRODUCT(i8_by_u8, "tdpbsud")
#undef TANDEM_PRODUCT
}

/// One or two tiles of accumulators each way.
template <TileProduct product, bool is_tall, bool is_wide>
struct Accumulators {
    static constexpr int64_t width = is_wide ? 2 * tile_side : tile_side;

    static TANDEM_INLINE void clear() {
        for_each([]<int tile>() { zero_tile<tile>(); });
    }

    /// The lower tile of A starts `down` KGroups after the upper one.
    static TANDEM_INLINE void add(const KGroup* a, int64_t lda, int64_t down, const KGroup* b) {
        load_tile<4>(a, lda);
        load_tile<6>(b, width);
        multiply_tiles<product, 0, 0>();
        if constexpr (is_wide) {
            load_tile<7>(b + tile_side, width);
            multiply_tiles<product, 0, 1>();
        }
        if constexpr (is_tall) {
            load_tile<5>(a + down, lda);
            multiply_tiles<product, 1, 0>();
        }
        if constexpr (is_tall && is_wide) {
            multiply_tiles<product, 1, 1>();
        }
    }

    /// The lower tiles start `lower_row` rows down, and may overlap the upper ones.
    static TANDEM_INLINE void store(KGroup* sums, int64_t lower_row) {
        for_each([=]<int tile>() {
            store_tile<tile>(sums + tile / 2 * lower_row * width + tile % 2 * tile_side, width);
        });
    }

private:
    static TANDEM_INLINE void for_each(auto visit) {
        visit.template operator()<0>();
        if constexpr (is_wide) {
            visit.template operator()<1>();
        }
        if constexpr (is_tall) {
            visit.template operator()<2>();
        }
        if constexpr (is_tall && is_wide) {
            visit.template operator()<3>();
        }
    }
};

/// Shares rows evenly among tiles of one height, which need one configuration. The last tile moves
/// up to end with the rows, over some of the one before.
class RowTiles {
public:
    /// One or two tiles. Their first `repeated` rows have been done before.
    struct Strip {
        int64_t row;
        int64_t lower_row;  ///< From `row`, or 0 with one tile.
        int64_t rows;
        int64_t repeated;
    };

    TANDEM_INLINE explicit RowTiles(int64_t rows)
        : rows_(rows), height_(in_parts(rows, in_parts(rows, tile_side))) {}

    TANDEM_INLINE int64_t height() const { return height_; }
    TANDEM_INLINE int64_t strips() const { return in_parts(rows_, 2 * height_); }

    TANDEM_INLINE Strip strip(int64_t index) const {
        const int64_t first = index * 2 * height_;
        const int64_t row = smaller(first, rows_ - height_);
        const int64_t lower_row = smaller(first + height_, rows_ - height_) - row;
        return {row, lower_row, lower_row + height_, first - row};
    }

private:
    static TANDEM_INLINE int64_t in_parts(int64_t count, int64_t parts) {
        return (count + parts - 1) / parts;
    }

    int64_t rows_;
    int64_t height_;
};

}  // namespace tandem::cpu::TANDEM_ISA
