// The GEMM micro-kernels on AMX: up to 32 x 32 accumulators, and 16 KGroups at a step.
#if defined(TANDEM_ISA_AVX512)
#include "isa/amx.h"
#include "isa/entries.h"
#include "isa/gemm_finish.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr int64_t side = 2 * tile_side;
constexpr int64_t line_groups = 16;

/// A range that is prefetched to the L2 cache a few lines at a step.
struct Lookahead {
    const KGroup* next;
    const KGroup* end;
    int64_t lines;

    TANDEM_INLINE void step() {
        for (int64_t line = 0; line < lines && next < end; ++line, next += line_groups) {
            __builtin_prefetch(next, 0, 2);
        }
    }
};

TANDEM_INLINE Lookahead spread_over(int64_t steps, const void* start, int64_t count) {
    const auto* first = static_cast<const KGroup*>(start);
    return {first, first + count, count / line_groups / (steps + 1) + 1};
}

template <TileProduct product, bool is_tall, bool is_wide>
__attribute__((flatten, noinline)) void amx_tile(const GemmBlock& block,
                                                 const RowTiles::Strip& strip, int64_t column,
                                                 Lookahead& lookahead) {
    using Tiles = Accumulators<product, is_tall, is_wide>;
    constexpr int64_t width = Tiles::width;
    alignas(64) KGroup sums[side * width];
    const SumTile tile{sums + strip.repeated * width,
                       width,
                       strip.row + strip.repeated,
                       strip.rows - strip.repeated,
                       column,
                       smaller(block.n - column, width),
                       side};
    const int64_t lda = block.lda;
    const int64_t down = strip.lower_row * lda;
    const KGroup* a = static_cast<const KGroup*>(block.a) + strip.row * lda;
    const KGroup* b =
        static_cast<const KGroup*>(block.b) + column * block.k_total + block.k_begin * width;

    // What follows a row of A may be NaN, or not be there at all.
    alignas(64) KGroup ends[side * tile_side];
    const int64_t rest = block.k % tile_side;
    for (int64_t row = 0; rest > 0 && row < strip.rows; ++row) {
        store(ends + row * tile_side, load(a + row * lda + block.k - rest, rest));
    }

    Lookahead ahead = lookahead;
    prefetch_outputs(block, tile);
    Tiles::clear();
    for (int64_t steps = block.k / tile_side; steps > 0; --steps) {
        Tiles::add(a, lda, down, b);
        ahead.step();
        a += tile_side;
        b += tile_side * width;
    }
    if (rest > 0) {
        Tiles::add(ends, tile_side, strip.lower_row * tile_side, b);
    }
    lookahead = ahead;
    Tiles::store(sums, strip.lower_row);
    (product == TileProduct::bf16 ? finish_floats : finish_integers)(block, tile);
}

template <TileProduct product>
TANDEM_INLINE void multiply(const GemmBlock& block, const RowTiles::Strip& strip, int64_t column,
                            Lookahead& lookahead) {
    constexpr decltype(&amx_tile<product, true, true>) forms[2][2] = {
        {amx_tile<product, false, false>, amx_tile<product, false, true>},
        {amx_tile<product, true, false>, amx_tile<product, true, true>}};
    forms[strip.lower_row > 0][block.n - column > tile_side](block, strip, column, lookahead);
}

template <TileProduct product>
TANDEM_INLINE void amx_gemm(const GemmBlock& block) {
    const RowTiles rows(block.m);
    const TileShapes shapes(rows.height(), tile_side);
    const int64_t strips = rows.strips();
    const int64_t steps = block.k / tile_side;
    if (block.rows_first) {
        const int64_t strip_steps = steps * ((block.n + side - 1) / side);
        for (int64_t index = 0; index < strips; ++index) {
            const RowTiles::Strip strip = rows.strip(index);
            const KGroup* next =
                static_cast<const KGroup*>(block.a) + (strip.row + strip.rows) * block.lda;
            Lookahead lookahead =
                spread_over(strip_steps, next, block.lda == block.k ? side * block.k : 0);
            for (int64_t column = 0; column < block.n; column += side) {
                multiply<product>(block, strip, column, lookahead);
            }
        }
        return;
    }
    for (int64_t column = 0; column < block.n; column += side) {
        const KGroup* next = static_cast<const KGroup*>(block.b) + (column + side) * block.k_total +
                             block.k_begin * side;
        Lookahead lookahead =
            column + side < block.n
                ? spread_over(steps * strips, next, block.k * side)
                : spread_over(steps * strips, block.prefetch, block.prefetch_count);
        for (int64_t index = 0; index < strips; ++index) {
            multiply<product>(block, rows.strip(index), column, lookahead);
        }
    }
}

}  // namespace

void amx_gemm_bf16(const GemmBlock& block) { amx_gemm<TileProduct::bf16>(block); }
void amx_gemm_i8(const GemmBlock& block) { amx_gemm<TileProduct::i8_by_i8>(block); }
void amx_gemm_u8(const GemmBlock& block) { amx_gemm<TileProduct::u8_by_i8>(block); }

}  // namespace tandem::cpu::TANDEM_ISA
#endif
