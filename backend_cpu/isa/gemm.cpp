#include "isa/entries.h"
#include "isa/finish.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr int panel_columns = tile_vectors * lanes;
constexpr int line_floats = 16;
constexpr int unrolled_terms = 4;

/// The cache lines of the next panel that a tile asks for in each unrolled step.
constexpr int lines_ahead = (panel_columns + 2 * line_floats - 1) / (2 * line_floats);

struct Panel {
    const float* b;     ///< At the block's first term.
    const float* next;  ///< What the following panel will read. It may point anywhere.
    int64_t column;
    int64_t last;  ///< The columns in its last vector.
};

template <class T, int rows, int vectors>
TANDEM_INLINE void add_term(Vector<T> (&sums)[rows][vectors], const T* a, int64_t a_stride,
                            const T* b) {
    Vector<T> weights[vectors];
    for_each_vector<1, vectors>([&](int, int v) { weights[v] = load(b + v * lanes); });
    for_each_vector<rows, vectors>([&](int r, int v) {
        if constexpr (std::is_same_v<T, float>) {
            sums[r][v] = multiply_add(Floats(a[r * a_stride]), weights[v], sums[r][v]);
        } else {
            sums[r][v] = multiply_add_pairs(Vector<T>(a[r * a_stride]), weights[v], sums[r][v]);
        }
    });
}

/// The micro-kernel: one register tile of C. A is read in place, one element at a time.
template <class T, int rows, int vectors, bool ragged>
__attribute__((flatten, noinline)) void multiply_tile(const GemmBlock& block, const Panel& panel,
                                                      int64_t row, const float* ahead) {
    const Columns<vectors, ragged> columns{panel.last};
    const int64_t a_stride = block.a_stride;
    const int64_t c_stride = block.c_stride;
    const int64_t offset = row * c_stride + panel.column;
    const bool finishes = block.first_term + block.depth == block.all_terms;
    const T* a = reinterpret_cast<const T*>(block.a) + row * a_stride;
    const T* b = reinterpret_cast<const T*>(panel.b);
    T* c = reinterpret_cast<T*>(block.c) + offset;
    const float* later =
        (finishes && block.finish.residual ? block.finish.residual : block.c) + offset;

    Vector<T> sums[rows][vectors];
    for_each_vector<rows, vectors>([&](int r, int v) {
        sums[r][v] = Vector<T>(T(0));
        if (v * lanes % line_floats == 0) {
            __builtin_prefetch(c + r * c_stride + v * lanes);
            __builtin_prefetch(later + r * c_stride + v * lanes);
        }
    });

    for (int64_t steps = block.depth / unrolled_terms; steps > 0; --steps) {
        for (int line = 0; line < lines_ahead; ++line, ahead += line_floats) {
            __builtin_prefetch(ahead, 0, 2);
        }
        TANDEM_UNROLL
        for (int term = 0; term < unrolled_terms; ++term, ++a, b += vectors * lanes) {
            add_term(sums, a, a_stride, b);
        }
    }
#pragma GCC unroll 1
    for (int64_t rest = block.depth % unrolled_terms; rest > 0; --rest) {
        add_term(sums, a++, a_stride, b);
        b += vectors * lanes;
    }

    if (block.first_term > 0) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { sums[r][v] += columns.read(c + r * c_stride, v); });
    }
    if constexpr (std::is_same_v<T, float>) {
        if (finishes) {
            finish_tile(sums, block.finish, columns, panel.column, offset, c_stride);
        }
    } else if (finishes && block.to_float) {
        return for_each_vector<rows, vectors>([&](int r, int v) {
            columns.write(block.c + offset + r * c_stride, v, xsimd::to_float(sums[r][v]));
        });
    }
    for_each_vector<rows, vectors>(
        [&](int r, int v) { columns.write(c + r * c_stride, v, sums[r][v]); });
}

template <class T, int rows, int vectors, bool ragged>
void multiply_rows(const GemmBlock& block, const Panel& panel, int64_t row, int64_t count,
                   const float* ahead) {
    if (count == rows) {
        multiply_tile<T, rows, vectors, ragged>(block, panel, row, ahead);
    } else if constexpr (rows > 1) {
        multiply_rows<T, rows - 1, vectors, ragged>(block, panel, row, count, ahead);
    }
}

/// The panel stays in the first-level cache while every row of the block passes over it. Those
/// passes also fetch the next panel, since weights usually come from main memory.
template <class T, int vectors, bool ragged>
void multiply_panel(const GemmBlock& block, const Panel& panel) {
    const int64_t fetched_by_tile = block.depth / unrolled_terms * lines_ahead * line_floats;
    int64_t fetched = 0;
    for (int64_t row = 0; row < block.rows; fetched += fetched_by_tile) {
        // A tile of one or two rows waits on its own sums, so the last two tiles share evenly.
        const int64_t left = block.rows - row;
        const int64_t count =
            left > tile_rows && left < tile_rows + 4 ? (left + 1) / 2 : smaller(left, tile_rows);
        const float* ahead = fetched < block.depth * panel_columns ? panel.next + fetched : panel.b;
        multiply_rows<T, tile_rows, vectors, ragged>(block, panel, row, count, ahead);
        row += count;
    }
}

template <class T, int vectors>
void multiply_columns(const GemmBlock& block, Panel panel, int64_t width) {
    if constexpr (vectors > 1) {
        if (width <= (vectors - 1) * lanes) {
            return multiply_columns<T, vectors - 1>(block, panel, width);
        }
    }
    panel.b += block.first_term * vectors * lanes;
    panel.last = width - (vectors - 1) * lanes;
    if (panel.last == lanes) {
        multiply_panel<T, vectors, false>(block, panel);
    } else {
        multiply_panel<T, vectors, true>(block, panel);
    }
}

template <class T>
void multiply_block(const GemmBlock& block) {
    for (int64_t column = 0; column < block.columns; column += panel_columns) {
        const int64_t following = column + panel_columns;
        const int64_t next = following < block.columns
                                 ? following * block.all_terms + block.first_term * panel_columns
                                 : (block.first_term + block.depth) * panel_columns;
        multiply_columns<T, tile_vectors>(
            block, {block.b + column * block.all_terms, block.b + next, column, 0},
            smaller(panel_columns, block.columns - column));
    }
}

}  // namespace

void gemm(const GemmBlock& block) { multiply_block<float>(block); }
void integer_gemm(const GemmBlock& block) { multiply_block<int>(block); }

}  // namespace tandem::cpu::TANDEM_ISA
