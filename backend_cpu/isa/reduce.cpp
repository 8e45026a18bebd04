#include "isa/entries.h"
#include "isa/reducers.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// Independent chains, to hide the latency of an addition.
constexpr int chains = 4;

template <class Reducer, class T>
TANDEM_INLINE T reduce_row(const T* row, int64_t length) {
    constexpr int width = lanes_of<T>;
    const Vector<T> identity(Reducer::identity);
    Vector<T> partial[chains] = {identity, identity, identity, identity};
    int64_t i = 0;
    for (; i + chains * width <= length; i += chains * width) {
        for (int c = 0; c < chains; ++c) {
            partial[c] = Reducer::combine(partial[c], load(row + i + c * width));
        }
    }
    Vector<T> total = Reducer::combine(Reducer::combine(partial[0], partial[1]),
                                       Reducer::combine(partial[2], partial[3]));
    for (; i + width <= length; i += width) {
        total = Reducer::combine(total, load(row + i));
    }
    if constexpr (std::is_same_v<T, float>) {
        if (const int64_t rest = length - i; rest > 0) {
            total = Reducer::combine(total, first_or(load(row + i, rest), rest, Reducer::identity));
        }
    } else if (i < length) {
        T rest[width];
        store(rest, identity);
        std::memcpy(rest, row + i, (length - i) * sizeof(T));
        total = Reducer::combine(total, load(rest));
    }
    return fold_lanes(total, Reducer::combine);
}

/// Reduces `vectors` vectors of neighbouring columns. The last of them has `last` columns.
template <class Reducer, int vectors, class T>
TANDEM_INLINE void reduce_columns(const Reduction& job, int64_t column, int64_t last) {
    constexpr int width = lanes_of<T>;
    const T* input = static_cast<const T*>(job.input) + column;
    Vector<T> totals[vectors];
    for (Vector<T>& total : totals) {
        total = Vector<T>(Reducer::identity);
    }
    for (int64_t term = 0; term < job.length; ++term, input += job.term_stride) {
        for (int v = 0; v < vectors; ++v) {
            const T* from = input + v * width;
            totals[v] = Reducer::combine(totals[v], last < width ? load(from, last) : load(from));
        }
    }
    for (int v = 0; v < vectors; ++v) {
        if constexpr (formula::is_real<T>) {
            totals[v] /= static_cast<T>(job.divisor);
        }
        store(static_cast<T*>(job.output) + column + v * width, totals[v], last);
    }
}

template <class Reducer, class T>
void reduce_all(const Reduction& job) {
    constexpr int width = lanes_of<T>;
    if (job.term_stride == 1) {
        for (int64_t i = 0; i < job.count; ++i) {
            const T* row = static_cast<const T*>(job.input) + i * job.result_stride;
            T total = reduce_row<Reducer>(row, job.length);
            if constexpr (formula::is_real<T>) {
                total /= static_cast<T>(job.divisor);
            }
            static_cast<T*>(job.output)[i * job.output_stride] = total;
        }
        return;
    }
    int64_t column = 0;
    for (; column + chains * width <= job.count; column += chains * width) {
        reduce_columns<Reducer, chains, T>(job, column, width);
    }
    for (; column < job.count; column += width) {
        reduce_columns<Reducer, 1, T>(job, column, smaller(width, job.count - column));
    }
}

template <template <class> class Reducer>
ReduceFunction reduce_for(DType dtype) {
    return for_type<ReduceFunction>(
        dtype, []<class T>(T) -> ReduceFunction { return reduce_all<Reducer<T>, T>; });
}

template <class Formula>
TANDEM_INLINE void transform_row(const float* input, float* output, int64_t length, Formula f) {
    int64_t i = 0;
    for (; i + lanes <= length; i += lanes) {
        store(output + i, f(load(input + i)));
    }
    if (i < length) {
        store(output + i, f(load(input + i, length - i)), length - i);
    }
}

/// It may pass over a NaN, which reaches every result through their sum all the same.
struct AnyGreatest {
    static constexpr float identity = -infinity;
    static Floats combine(Floats a, Floats b) { return at_least(a, b); }
};

/// Stores exp(x - top), and gives their sum. Blocks keep a row of millions accurate.
TANDEM_INLINE float exponentiate(const float* input, float* output, int64_t length, float top) {
    constexpr int64_t block = 256 * lanes;
    double total = 0;
    int64_t i = 0;
    while (i + lanes <= length) {
        Floats sum(0.0F);
        for (const int64_t end = smaller(length, i + block); i + lanes <= end; i += lanes) {
            const Floats y =
                formula::exp_in_range(at_least(load(input + i) - top, formula::least_exponent));
            store(output + i, y);
            sum += y;
        }
        total += fold_lanes(sum, formula::add<Floats>);
    }
    if (const int64_t rest = length - i; rest > 0) {
        const Floats y = formula::quick_exp(load(input + i, rest) - top);
        store(output + i, y, rest);
        total += fold_lanes(first_or(y, rest, 0), formula::add<Floats>);
    }
    return static_cast<float>(total);
}

/// A short row mostly waits for its two folds, so several go together. They are whole vectors, and
/// get the bits that they would alone.
TANDEM_INLINE void softmax_together(const float* input, float* output, int64_t length) {
    Floats tops[chains];
    Floats sums[chains];
    const auto for_each = [&](auto visit) {
        for (int64_t i = 0; i < length; i += lanes) {
            TANDEM_FOR (row, chains) {
                visit(row, row * length + i);
            }
        }
    };
    TANDEM_FOR (row, chains) {
        tops[row] = Floats(AnyGreatest::identity);
        sums[row] = Floats(0.0F);
    }
    for_each([&](int row, int64_t at) {
        tops[row] = AnyGreatest::combine(tops[row], load(input + at));
    });
    TANDEM_FOR (row, chains) {
        tops[row] = Floats(fold_lanes(tops[row], AnyGreatest::combine));
    }
    for_each([&](int row, int64_t at) {
        const Floats y =
            formula::exp_in_range(at_least(load(input + at) - tops[row], formula::least_exponent));
        store(output + at, y);
        sums[row] += y;
    });
    TANDEM_FOR (row, chains) {
        sums[row] = Floats(1 / fold_lanes(sums[row], formula::add<Floats>));
    }
    for_each([&](int row, int64_t at) { store(output + at, load(output + at) * sums[row]); });
}

}  // namespace

ReduceFunction reduce(ReduceKind kind, DType dtype) {
    switch (kind) {
    case ReduceKind::prod:
        return reduce_for<Prod>(dtype);
    case ReduceKind::min:
        return reduce_for<Least>(dtype);
    case ReduceKind::max:
        return reduce_for<Greatest>(dtype);
    default:
        return reduce_for<Sum>(dtype);
    }
}

__attribute__((flatten)) void softmax(const float* input, float* output, int64_t rows,
                                      int64_t length, bool log) {
    for (; !log && length % lanes == 0 && length <= 1024 && rows >= chains; rows -= chains) {
        softmax_together(input, output, length);
        input += chains * length;
        output += chains * length;
    }
    for (int64_t row = 0; row < rows; ++row, input += length, output += length) {
        const float top = reduce_row<AnyGreatest>(input, length);
        const float total = exponentiate(input, output, length, top);
        if (log) {
            // Below 2, the total is the greatest element's 1 and a rest that it has rounded.
            if (total < 2) {
                transform_row(output, output, length, [](Floats y) {
                    return xsimd::select(y < Floats(1.0F), y, Floats(0.0F));
                });
            }
            const float shift = total < 2 ? __builtin_log1pf(reduce_row<Sum<float>>(output, length))
                                          : __builtin_logf(total);
            transform_row(input, output, length, [=](Floats x) { return x - top - shift; });
        } else {
            const float scale = 1 / total;
            transform_row(output, output, length, [=](Floats x) { return x * scale; });
        }
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
