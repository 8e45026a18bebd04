#include "isa/entries.h"
#include "isa/tile_epilogue.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr int panel_columns = tile_vectors * lanes;
constexpr int line_floats = 16;
constexpr int unrolled_terms = 4;

/// The cache lines that a tile asks for in each unrolled step.
constexpr int lines_ahead = (panel_columns + 2 * line_floats - 1) / (2 * line_floats);

/// The type of a tile's elements, and how it adds a product.
template <class T>
struct Plain {
    using Element = T;
    static TANDEM_INLINE void add(Vector<T>& sum, Vector<T> a, Vector<T> b) {
        accumulate(sum, a, b);
    }
};

#if defined(__AVX2__)
struct Vnni {
    using Element = int;
    static TANDEM_INLINE void add(Vector<int>& sum, Vector<int> a, Vector<int> b) {
        accumulate_by_vnni(sum, a, b);
    }
};
#endif

/// A tile wider than a panel takes several whole panels.
template <class Step, class T, int rows, int vectors>
TANDEM_INLINE void add_term(Vector<T> (&sums)[rows][vectors], const T* a, int64_t a_stride,
                            const T* b, int64_t panel_stride) {
    Vector<T> weights[vectors];
    for_each_vector<1, vectors>([&](int, int v) {
        weights[v] = load(b + v / tile_vectors * panel_stride + v % tile_vectors * lanes);
    });
    for_each_vector<rows, vectors>(
        [&](int r, int v) { Step::add(sums[r][v], Vector<T>(a[r * a_stride]), weights[v]); });
}

/// The micro-kernel: one register tile of C. A is read in place, one element at a time.
template <class Step, int rows, int vectors, bool ragged>
__attribute__((flatten, noinline)) void multiply_tile(const GemmBlock& block, int64_t row,
                                                      int64_t column, const float* ahead) {
    using T = typename Step::Element;
    constexpr int width = (vectors < tile_vectors ? vectors : tile_vectors) * lanes;
    const Columns<vectors, ragged> columns{block.columns - column - (vectors - 1) * lanes};
    const int64_t a_stride = block.a_stride;
    const int64_t c_stride = block.c_stride;
    const int64_t panel_stride = block.all_terms * panel_columns;
    const int64_t offset = row * c_stride + column;
    const T* a = reinterpret_cast<const T*>(block.a) + row * a_stride;
    const T* b =
        reinterpret_cast<const T*>(block.b) + column * block.all_terms + block.first_term * width;
    T* c = reinterpret_cast<T*>(block.c) + offset;

    const auto fetch = [](const auto* tile, int64_t stride) {
        for_each_row<rows>(tile, stride, [](int, const auto* line) {
            for (int at = 0; at < vectors * lanes; at += line_floats) {
                __builtin_prefetch(line + at);
            }
        });
    };
    fetch(c, c_stride);
    if (const Finish* finish = block.finish; finish != nullptr && finish->residual != nullptr) {
        fetch(finish->residual + row * finish->residual_stride + column, finish->residual_stride);
    }

    Vector<T> sums[rows][vectors];
    for_each_vector<rows, vectors>([&](int r, int v) { sums[r][v] = Vector<T>(T(0)); });
    const auto depth = static_cast<std::uint64_t>(block.depth);
    for (auto steps = depth / unrolled_terms; steps > 0; --steps) {
        for (int line = 0; line < lines_ahead; ++line, ahead += line_floats) {
            __builtin_prefetch(ahead, 0, 2);
        }
        TANDEM_UNROLL
        for (int term = 0; term < unrolled_terms; ++term, ++a, b += width) {
            add_term<Step>(sums, a, a_stride, b, panel_stride);
        }
    }
#pragma GCC unroll 1
    for (auto rest = depth % unrolled_terms; rest > 0; --rest, ++a, b += width) {
        add_term<Step>(sums, a, a_stride, b, panel_stride);
    }

    if (block.adds) {
        add_tile(sums, columns, c, c_stride);
    }
    if constexpr (std::is_same_v<T, float>) {
        if (block.finish != nullptr) {
            finish_tile(sums, *block.finish, columns, row, column);
        }
    } else if (const Finish* finish = block.finish) {
        Floats values[rows][vectors];
        TANDEM_FOR (v, vectors) {
            const Floats scale = finish->scale == nullptr ? Floats(1.0F)
                                 : finish->scale_repeats  ? Floats(*finish->scale)
                                                          : columns.read(finish->scale + column, v);
            TANDEM_FOR (r, rows) {
                values[r][v] = xsimd::to_float(sums[r][v]) * scale;
            }
        }
        finish_tile(values, *finish, columns, row, column);
        return store_tile(values, columns, block.c + offset, c_stride);
    }
    store_tile(sums, columns, c, c_stride);
}

using Tile = void (*)(const GemmBlock& block, int64_t row, int64_t column, const float* ahead);

template <class Step, int rows = tile_rows, int vectors = tile_vectors>
TANDEM_INLINE Tile tile_for(int64_t height, int64_t width) {
    if constexpr (rows > 1 && vectors == tile_vectors) {
        if (height < rows) {
            return tile_for<Step, rows - 1, vectors>(height, width);
        }
    }
    if constexpr (vectors > 1) {
        if (width <= (vectors - 1) * lanes) {
            return tile_for<Step, rows, vectors - 1>(height, width);
        }
    }
    return width >= vectors * lanes ? multiply_tile<Step, rows, vectors, false>
                                    : multiply_tile<Step, rows, vectors, true>;
}

/// A tile of one or two rows waits on its own sums, so the last two tiles share evenly.
TANDEM_INLINE int64_t next_height(int64_t left) {
    return left > tile_rows && left < tile_rows + 4 ? (left + 1) / 2 : smaller(left, tile_rows);
}

/// Hands out the parts of a range that successive tiles fetch, since weights usually come from main
/// memory. After that it gives an address that is at hand.
class Fetcher {
public:
    TANDEM_INLINE Fetcher(const GemmBlock& block, const float* start, int64_t floats)
        : next_(start),
          left_(floats),
          step_(block.depth / unrolled_terms * lines_ahead * line_floats),
          idle_(block.b + block.first_term * panel_columns) {}

    TANDEM_INLINE const float* take() {
        if (left_ <= 0) {
            return idle_;
        }
        left_ -= step_;
        return (next_ += step_) - step_;
    }

private:
    const float* next_;
    int64_t left_;
    int64_t step_;
    const float* idle_;
};

/// The panel stays in the first cache while every row of the block passes over it.
template <class Step>
void multiply_panel(const GemmBlock& block, int64_t column) {
    const int64_t following = column + panel_columns;
    Fetcher fetcher(block, block.ahead, block.ahead_floats);
    if (following < block.columns) {
        fetcher = {block, block.b + following * block.all_terms + block.first_term * panel_columns,
                   block.depth * panel_columns};
    }
    for (int64_t row = 0, height = 0; row < block.rows; row += height) {
        height = next_height(block.rows - row);
        tile_for<Step>(height, block.columns - column)(block, row, column, fetcher.take());
    }
}

/// C is written along its rows, which matters when there are few terms for each of its elements.
template <class Step>
void multiply_rows_first(const GemmBlock& block) {
    for (int64_t row = 0, height = 0; row < block.rows; row += height) {
        height = next_height(block.rows - row);
        Fetcher fetcher(block, block.a + (row + height) * block.a_stride, tile_rows * block.depth);
        for (int64_t column = 0; column < block.columns; column += panel_columns) {
            tile_for<Step>(height, block.columns - column)(block, row, column, fetcher.take());
        }
    }
}

/// One or two rows take several panels at once, to have enough sums in flight. It gives the columns
/// that it has done.
template <class Step, int rows>
int64_t multiply_few_rows(const GemmBlock& block) {
    constexpr int vectors = 8 / rows;
    int64_t column = 0;
    for (; block.rows == rows && column + vectors * lanes <= block.columns;
         column += vectors * lanes) {
        multiply_tile<Step, rows, vectors, false>(block, 0, column, block.a);
    }
    return column;
}

template <class Step>
void multiply_block(const GemmBlock& block) {
    if (block.rows_first && block.rows > 2) {
        return multiply_rows_first<Step>(block);
    }
    for (int64_t column = multiply_few_rows<Step, 1>(block) + multiply_few_rows<Step, 2>(block);
         column < block.columns; column += panel_columns) {
        multiply_panel<Step>(block, column);
    }
}

}  // namespace

void gemm(const GemmBlock& block) { multiply_block<Plain<float>>(block); }
void integer_gemm(const GemmBlock& block) { multiply_block<Plain<int>>(block); }

#if defined(__AVX2__)
void vnni_gemm(const GemmBlock& block) { multiply_block<Vnni>(block); }
#endif

}  // namespace tandem::cpu::TANDEM_ISA
