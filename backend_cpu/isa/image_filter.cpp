// Sums, extremes and medians of rows, and Canny's gradients.
#include "isa/runs.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using Short = std::uint16_t;

constexpr int together = 4;

/// A RowTerms' rows and weights. A few are copied, so that they stay in registers: as far as the
/// compiler knows, a store of bytes may change the job's own.
template <class Weight, int fixed>
struct Terms {
    explicit Terms(const RowTerms& job) {
        TANDEM_FOR (k, fixed) {
            rows[k] = job.rows[k];
            weights[k] = job.weights != nullptr ? static_cast<const Weight*>(job.weights)[k] : 0;
        }
    }

    static constexpr int64_t count = fixed;
    const void* rows[fixed];
    Weight weights[fixed];
};

template <class Weight>
struct Terms<Weight, 0> {
    explicit Terms(const RowTerms& job)
        : count(job.terms), rows(job.rows), weights(static_cast<const Weight*>(job.weights)) {}

    int64_t count;
    const void* const* rows;
    const Weight* weights;
};

/// Four runs of accumulators stay in registers while the rows go by. `term(from, weights, row)`
/// gives a run of terms, and `epilogue(sums, to)` stores them.
template <class In, class Out, class Weight, class Term>
TANDEM_INLINE void combine(const RowTerms job, Term term, auto join, auto epilogue) {
    using Run = std::invoke_result_t<Term, const In*, const Weight*, int64_t>;
    constexpr int lanes = sizeof(Run) / sizeof(Run{}[0]);
    constexpr int width = together * lanes;
    const auto block = [&](const auto& terms, auto row_of, Out* to) __attribute__((always_inline)) {
        Run sums[together];
        const In* first = row_of(0);
        for (int v = 0; v < together; ++v) {
            sums[v] = term(first + v * lanes, terms.weights, 0);
        }
        for (int64_t k = 1; k < terms.count; ++k) {
            const In* row = row_of(k);
            for (int v = 0; v < together; ++v) {
                sums[v] = join(sums[v], term(row + v * lanes, terms.weights, k));
            }
        }
        epilogue(sums, to);
    };
    // The last block goes back over part of the one before.
    const auto blocks = [&](const auto terms) __attribute__((always_inline)) {
        for (int64_t next = 0; next < job.count; next += width) {
            const int64_t at = smaller(next, job.count - width);
            for (size_t byte = 0; job.ahead != nullptr && byte < width * sizeof(Out); byte += 64) {
                __builtin_prefetch(static_cast<const Byte*>(job.ahead) + at * sizeof(Out) + byte, 0,
                                   2);
            }
            block(
                terms, [&](int64_t k) { return static_cast<const In*>(terms.rows[k]) + at; },
                static_cast<Out*>(job.output) + at);
        }
    };
    if (job.count < width) {
        In staged[width] = {};
        Out results[width];
        block(
            Terms<Weight, 0>(job),
            [&](int64_t k) {
                return static_cast<In*>(std::memcpy(staged, job.rows[k], job.count * sizeof(In)));
            },
            results);
        std::memcpy(job.output, results, job.count * sizeof(Out));
    } else if (job.terms == 2) {
        blocks(Terms<Weight, 2>(job));
    } else if (job.terms == 3) {
        blocks(Terms<Weight, 3>(job));
    } else {
        blocks(Terms<Weight, 0>(job));
    }
}

constexpr auto plus = [](auto a, auto b) { return a + b; };

/// Floats become integers by rounding and saturation.
template <class Run, class Out>
TANDEM_INLINE void store_runs(const Run (&sums)[together], Out* to) {
    if constexpr (sizeof(Out) == sizeof(Run{}[0])) {
        TANDEM_FOR (v, together) {
            write_at(to + v * (run_bytes / sizeof(Out)), sums[v]);
        }
    } else if constexpr (sizeof(Out) == 1) {
        write_at(to,
                 packed({rounded(sums[0]), rounded(sums[1]), rounded(sums[2]), rounded(sums[3])}));
    } else {
        write_at(to, packed(rounded(sums[0]), rounded(sums[1])));
        write_at(to + run_bytes / 2, packed(rounded(sums[2]), rounded(sums[3])));
    }
}

constexpr auto stored = [](const auto& sums, auto* to) { store_runs(sums, to); };

template <class In, class Out>
void weigh_rows(const RowTerms& job) {
    combine<In, Out, float>(
        job,
        [](const In* from, const float* weights, int64_t k) {
            return floats_from(from) * weights[k];
        },
        plus, stored);
}

template <class T, class Run, bool greatest>
void extreme_rows(const RowTerms& job) {
    combine<T, T, T>(
        job, [](const T* from, const T*, int64_t) { return read_as<Run>(from); },
        [](Run a, Run b) { return greatest ? greater(a, b) : lesser(a, b); }, stored);
}

template <class T>
TANDEM_INLINE void order(T& a, T& b) {
    const T least = lesser(a, b);
    b = greater(a, b);
    a = least;
}

template <class T, int size>
TANDEM_INLINE void sort(T (&v)[size]) {
    constexpr int of_3[][2] = {{0, 1}, {1, 2}, {0, 1}};
    constexpr int of_5[][2] = {{0, 1}, {3, 4}, {2, 4}, {2, 3}, {0, 3},
                               {0, 2}, {1, 4}, {1, 3}, {1, 2}};
    TANDEM_FOR (i, size == 3 ? 3 : 9) {
        const int* pair = size == 3 ? of_3[i] : of_5[i];
        order(v[pair[0]], v[pair[1]]);
    }
}

/// Once a window's columns and rows are sorted, its median is that of its rising diagonal, or for
/// 5 x 5 of that and the nearest value of the diagonal on each side.
template <class T, int size>
TANDEM_INLINE T median_of(T (&v)[size][size]) {
    T diagonal[size];
    TANDEM_FOR (rank, size) {
        sort(v[rank]);
        diagonal[rank] = v[rank][size - 1 - rank];
    }
    sort(diagonal);
    if constexpr (size == 3) {
        return diagonal[1];
    } else {
        T three[] = {greater(greater(v[0][3], v[1][2]), greater(v[2][1], v[3][0])), diagonal[2],
                     lesser(lesser(v[1][4], v[2][3]), lesser(v[3][2], v[4][1]))};
        sort(three);
        return three[1];
    }
}

template <class T, int size>
void median_row(const MedianRow& job) {
    const int64_t channels = job.channels;
    const int64_t length = job.count + (size - 1) * channels;
    T* sorted = static_cast<T*>(job.sorted);
    const T* rows[size];
    std::memcpy(static_cast<void*>(rows), static_cast<const void*>(job.rows), sizeof(rows));
    TANDEM_INDEPENDENT
    for (int64_t i = 0; i < length; ++i) {
        T column[size];
        TANDEM_FOR (rank, size) {
            column[rank] = rows[rank][i];
        }
        sort(column);
        TANDEM_FOR (rank, size) {
            sorted[rank * length + i] = column[rank];
        }
    }
    T* output = static_cast<T*>(job.output);
    TANDEM_INDEPENDENT
    for (int64_t i = 0, count = job.count; i < count; ++i) {
        T window[size][size];
        TANDEM_FOR (cell, size * size) {
            window[cell / size][cell % size] =
                sorted[cell / size * length + i + cell % size * channels];
        }
        output[i] = median_of(window);
    }
}

enum Direction { along_row, along_column, falling, rising };

TANDEM_INLINE FloatRun magnitude(FloatRun x) { return FloatRun(WordRun(x) & 0x7fffffff); }

template <int channels, int... lanes>
TANDEM_INLINE FloatRun channel_of(const FloatRun (&runs)[channels], int c,
                                  std::integer_sequence<int, lanes...>) {
    return FloatRun{
        runs[(lanes * channels + c) / run_words][(lanes * channels + c) % run_words]...};
}

template <int channels>
void gradient_row(const GradientRow row) {
    const float* rows[3];
    std::memcpy(static_cast<void*>(rows), static_cast<const void*>(row.rows), sizeof(rows));
    for (int64_t x = 0; x < row.pixels; x += run_words) {
        FloatRun all_dx[channels];
        FloatRun all_dy[channels];
        TANDEM_FOR (v, channels) {
            const auto at = [&](int y, int column) {
                return floats_from(rows[y] + (x + column) * channels + v * run_words);
            };
            all_dx[v] = (at(0, 2) - at(0, 0)) + 2 * (at(1, 2) - at(1, 0)) + (at(2, 2) - at(2, 0));
            all_dy[v] = (at(2, 0) - at(0, 0)) + 2 * (at(2, 1) - at(0, 1)) + (at(2, 2) - at(0, 2));
        }
        FloatRun best[3] = {};
        TANDEM_FOR (c, channels) {
            const FloatRun dx = channel_of(all_dx, c, std::make_integer_sequence<int, run_words>());
            const FloatRun dy = channel_of(all_dy, c, std::make_integer_sequence<int, run_words>());
            const FloatRun strength =
                row.squares ? dx * dx + dy * dy : magnitude(dx) + magnitude(dy);
            const WordRun better = c == 0 ? ~WordRun{} : strength > best[0];
            best[0] = better ? strength : best[0];
            best[1] = better ? dx : best[1];
            best[2] = better ? dy : best[2];
        }
        // 13573 / 32768 is tan(22.5 degrees). A comparison that holds gives -1.
        const FloatRun across = magnitude(best[1]);
        const FloatRun down = magnitude(best[2]);
        const FloatRun limit = across * (13573.0F / 32768);
        const WordRun slant = int{falling} - ((best[1] < 0) ^ (best[2] < 0));
        const WordRun steep = down - 2 * across > limit ? WordRun{} + int{along_column} : slant;
        write_at(row.strengths + x + 1, best[0]);
        write_at(row.directions + x, down < limit ? WordRun{} + int{along_row} : steep);
    }
    row.strengths[row.pixels + 1] = 0;
}

}  // namespace

CombineFunction weigh(DType from, DType to) {
    return from == DType::u8  ? weigh_rows<Byte, float>
           : to == DType::u8  ? weigh_rows<float, Byte>
           : to == DType::i16 ? weigh_rows<float, std::int16_t>
                              : weigh_rows<float, float>;
}

void fixed_down(const RowTerms& job) {
    combine<Byte, Short, Short>(
        job,
        [](const Byte* from, const Short* weights, int64_t k) {
            return shorts_from(from) * weights[k];
        },
        plus, stored);
}

void fixed_across(const RowTerms& job) {
    const auto term = [](const Short* from, const Short* weights, int64_t k) {
        return high_product(read_as<ShortRun>(from), ShortRun{} + weights[k]);
    };
    combine<Short, Byte, Short>(job, term, plus, [bias = job.bias](const ShortRun* sums, Byte* to) {
        TANDEM_FOR (half, 2) {
            write_at(to + half * run_bytes,
                     packed((sums[2 * half] + bias) >> 8, (sums[2 * half + 1] + bias) >> 8));
        }
    });
}

void whole_across(const RowTerms& job) {
    combine<Short, Short, Short>(
        job,
        [](const Short* from, const Short* weights, int64_t k) {
            return read_as<ShortRun>(from) * weights[k];
        },
        plus, stored);
}

CombineFunction extreme(DType dtype, bool greatest) {
    return dtype == DType::u8
               ? (greatest ? extreme_rows<Byte, ByteRun, true> : extreme_rows<Byte, ByteRun, false>)
               : (greatest ? extreme_rows<float, FloatRun, true>
                           : extreme_rows<float, FloatRun, false>);
}

MedianFunction median(DType dtype, int64_t size) {
    return dtype == DType::u8 ? (size == 3 ? median_row<Byte, 3> : median_row<Byte, 5>)
                              : (size == 3 ? median_row<float, 3> : median_row<float, 5>);
}

void widen_row(const Byte* from, float* to, int64_t count) {
    in_blocks<run_bytes>(from, to, count, [](const Byte* bytes, float* floats) {
        TANDEM_FOR (v, together) {
            write_at(floats + v * run_words, floats_from(bytes + v * run_words));
        }
    });
}

void narrow_row(const float* from, Byte* to, int64_t count) {
    in_blocks<run_bytes>(from, to, count, [](const float* floats, Byte* bytes) {
        FloatRun runs[together];
        TANDEM_FOR (v, together) {
            runs[v] = floats_from(floats + v * run_words);
        }
        store_runs(runs, bytes);
    });
}

void gradient(const GradientRow& row) {
    (row.channels == 1   ? gradient_row<1>
     : row.channels == 3 ? gradient_row<3>
                         : gradient_row<4>)(row);
}

void peaks(const PeakRow& job) {
    const PeakRow row = job;
    const auto [above, middle, below] = row.strengths;
    TANDEM_INDEPENDENT
    for (int64_t x = 0; x < row.pixels; ++x) {
        const float own = middle[x + 1];
        const std::int32_t direction = row.directions[x];
        const auto peak = [&](Direction one, bool before, bool after) {
            return int{direction == one} & int{before} & int{after};
        };
        const int is_peak = peak(along_row, own > middle[x], own >= middle[x + 2]) |
                            peak(along_column, own > above[x + 1], own >= below[x + 1]) |
                            peak(falling, own > above[x], own > below[x + 2]) |
                            peak(rising, own > above[x + 2], own > below[x]);
        const int mark = own > row.high ? imaging::strong_edge : imaging::weak_edge;
        row.marks[x] = static_cast<Byte>((is_peak & int{own > row.low}) != 0 ? mark : 0);
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
