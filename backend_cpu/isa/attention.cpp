// Attention with a query in each lane, so that nothing is folded across a vector.
#include "isa/entries.h"
#include "isa/map.h"
#include "isa/tile_epilogue.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr int tile_rows = 6;
constexpr int tile_vectors = vector_registers / 8;

template <int rows, int vectors>
TANDEM_INLINE void multiply_tile(const StridedProduct& job, int64_t row, int64_t column) {
    constexpr Columns<vectors, false> whole{};
    const float* a = job.a + row * job.row_stride;
    const float* b = job.b + column;
    float* c = job.c + row * job.n + column;
    if (job.prefetch != nullptr) {
        for_each_row<rows>(job.prefetch + row * job.prefetch_stride + column, job.prefetch_stride,
                           [](int, const float* line) {
                               for (int at = 0; at < vectors * lanes; at += 16) {
                                   __builtin_prefetch(line + at);
                               }
                           });
    }
    Floats acc[rows][vectors];
    for_each_vector<rows, vectors>([&](int r, int v) { acc[r][v] = Floats(0.0F); });
    for (int64_t k = 0; k < job.k; ++k, a += job.k_stride, b += job.n) {
        Floats b_row[vectors];
        for_each_vector<1, vectors>([&](int, int v) { b_row[v] = whole.read(b, v); });
        for_each_vector<rows, vectors>(
            [&](int r, int v) { accumulate(acc[r][v], Floats(a[r * job.row_stride]), b_row[v]); });
    }
    if (job.accumulates) {
        add_tile(acc, whole, c, job.n);
    }
    store_tile(acc, whole, c, job.n);
}

/// Covers the rows from `row` on. A low tile is bound by latency, so the last two share evenly.
template <int rows, int vectors>
__attribute__((flatten, noinline)) void multiply_rows(const StridedProduct& given, int64_t row,
                                                      int64_t column) {
    const StridedProduct job = given;
    for (; row + rows == job.m || row + rows + (rows - 1) <= job.m; row += rows) {
        multiply_tile<rows, vectors>(job, row, column);
    }
    if constexpr (rows > 1) {
        if (row < job.m) {
            multiply_rows<rows - 1, vectors>(given, row, column);
        }
    }
}

/// Calls `visit<vectors>(column)` for runs of whole vectors that cover `width` columns.
template <int vectors = tile_vectors, class Visit>
TANDEM_INLINE void for_each_run(int64_t width, Visit visit, int64_t column = 0) {
    for (; column + int64_t{vectors} * lanes <= width; column += int64_t{vectors} * lanes) {
        visit.template operator()<vectors>(column);
    }
    if constexpr (vectors > 1) {
        for_each_run<vectors - 1>(width, visit, column);
    }
}

TANDEM_INLINE Floats exp_of_negative(Floats x) {
    return formula::exp_in_range(at_least(x, formula::least_exponent));
}

template <int vectors>
TANDEM_INLINE void advance_columns(const OnlineSoftmax job, float* scores, int64_t keys,
                                   int64_t column) {
    const auto for_each_of = [&](float* rows, int64_t count, auto visit) {
        for (int64_t row = 0; row < count; ++row) {
            for_each_vector<1, vectors>(
                [&](int, int v) { visit(v, rows + row * job.width + column + v * lanes); });
        }
    };
    // The greatest may pass over a NaN, which reaches the total all the same.
    Floats tops[vectors];
    for_each_of(job.tops, 1, [&](int v, const float* top) { tops[v] = load(top); });
    for_each_of(scores, keys,
                [&](int v, const float* score) { tops[v] = at_least(tops[v], load(score)); });

    Floats shrinks[vectors];
    Floats totals[vectors];
    for_each_of(job.tops, 1, [&](int v, float* top) {
        shrinks[v] = exp_of_negative(load(top) - tops[v]);
        totals[v] = Floats(0.0F);
        store(top, tops[v]);
    });
    for_each_of(scores, keys, [&](int v, float* score) {
        const Floats weight = exp_of_negative(load(score) - tops[v]);
        store(score, weight);
        totals[v] += weight;
    });
    for_each_of(job.totals, 1, [&](int v, float* total) {
        store(total, multiply_add(load(total), shrinks[v], totals[v]));
    });
    for_each_of(job.sums, job.value_dim,
                [&](int v, float* sum) { store(sum, load(sum) * shrinks[v]); });
}

}  // namespace

void strided_product(const StridedProduct& job) {
    for_each_run(job.n, [&]<int vectors>(int64_t column) {
        multiply_rows<tile_rows, vectors>(job, 0, column);
    });
}

__attribute__((flatten)) void shift_or_hide(const Map& map) {
    map_vectors<float, 1, 0, 1>(map, [](Floats score, Floats shift) {
        return xsimd::select(shift == Floats(-infinity), shift, score + shift);
    });
}

__attribute__((flatten)) void advance_softmax(const OnlineSoftmax& job, float* scores,
                                              int64_t keys) {
    for_each_run(job.width, [&]<int vectors>(int64_t column) {
        advance_columns<vectors>(job, scores, keys, column);
    });
}

__attribute__((flatten)) void finish_softmax(const OnlineSoftmax& job) {
    for (int64_t column = 0; column < job.width; column += lanes) {
        const Floats factor = 1.0F / load(job.totals + column);
        Floats zero_or_nan(0.0F);
        for (int64_t row = 0; row < job.value_dim; ++row) {
            float* sum = job.sums + row * job.width + column;
            const Floats result = load(sum) * factor;
            store(sum, result);
            zero_or_nan += result * 0.0F;
        }
        store(job.totals + column, zero_or_nan);
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
