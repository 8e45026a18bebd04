// Normalisation, interpolation and dot products of contiguous rows.
#include "isa/entries.h"
#include "isa/formulas.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

struct Moments {
    float first;
    float second;
};

/// The means of x - shift and of its square. Blocks keep a row of millions accurate.
template <bool first, bool second>
TANDEM_INLINE Moments moments(const float* row, int64_t length, float shift) {
    constexpr int64_t block = 2048;
    double total = 0;
    double squares = 0;
    int64_t i = 0;
    while (i < length) {
        Floats sums[2][2] = {{0.0F, 0.0F}, {0.0F, 0.0F}};
        const auto add = [&](int v, Floats x) {
            sums[0][v] += x;
            sums[1][v] = multiply_add(x, x, sums[1][v]);
        };
        const int64_t end = smaller(length, i + block);
        for (; i + 2 * lanes <= end; i += 2 * lanes) {
            TANDEM_FOR (v, 2) {
                add(v, load(row + i + v * lanes) - shift);
            }
        }
        TANDEM_FOR (v, 2) {
            if (const int64_t count = smaller(end - i, lanes); count > 0) {
                add(v, first_or(load(row + i, count) - shift, count, 0));
                i += count;
            }
        }
        total += first ? fold_lanes(sums[0][0] + sums[0][1], formula::add<Floats>) : 0;
        squares += second ? fold_lanes(sums[1][0] + sums[1][1], formula::add<Floats>) : 0;
    }
    const double share = 1 / static_cast<double>(length);
    return {static_cast<float>(total * share), static_cast<float>(squares * share)};
}

/// The mean and the variance. Both are taken about a rough mean, whose rounding would otherwise be
/// all that is left of a row of equal values.
TANDEM_INLINE Moments central_moments(const float* row, int64_t length, float rough) {
    const auto [rest, square] = moments<true, true>(row, length, rough);
    return {rough + rest, square > rest * rest ? square - rest * rest : square};
}

/// Stores `value(column, read)` across a row, where `read(pointer)` loads as many as there are.
template <class Value>
TANDEM_INLINE void fill_row(float* output, int64_t length, Value value) {
    int64_t i = 0;
    for (; i + lanes <= length; i += lanes) {
        store(output + i, value(i, [](const float* from) { return load(from); }));
    }
    if (const int64_t rest = length - i; rest > 0) {
        store(output + i, value(i, [rest](const float* from) { return load(from, rest); }), rest);
    }
}

}  // namespace

/// A short row mostly waits for its folds, so each pass takes several rows.
__attribute__((flatten)) void normalise(const NormRows& job) {
    constexpr int64_t most_rows = 8;
    const int64_t length = job.length;
    const int64_t together = length <= 512 ? most_rows : 1;
    for (int64_t first = 0; first < job.rows; first += together) {
        const int64_t rows = smaller(together, job.rows - first);
        const float* inputs = job.input + first * length;
        float means[most_rows] = {};
        float factors[most_rows];
        for (int64_t row = 0; job.centred && row < rows; ++row) {
            means[row] = moments<true, false>(inputs + row * length, length, 0).first;
        }
        for (int64_t row = 0; row < rows; ++row) {
            const float* input = inputs + row * length;
            const Moments found = job.centred ? central_moments(input, length, means[row])
                                              : moments<false, true>(input, length, 0);
            means[row] = found.first;
            factors[row] = 1 / __builtin_sqrtf(found.second + job.epsilon);
        }
        for (int64_t row = 0; row < rows; ++row) {
            const float mean = means[row];
            const float factor = factors[row];
            fill_row(job.output + (first + row) * length, length, [&](int64_t i, auto read) {
                Floats y = (read(inputs + row * length + i) - mean) * factor;
                y = job.scale != nullptr ? y * read(job.scale + i) : y;
                return job.bias != nullptr ? y + read(job.bias + i) : y;
            });
        }
    }
}

__attribute__((flatten)) void column_moments(const ColumnMoments& job) {
    for (int64_t first = 0; first < job.columns; first += lanes) {
        const int64_t count = smaller(job.columns - first, lanes);
        const auto at = [&](int64_t row) {
            const float* from = job.input + row * job.columns + first;
            return count == lanes ? load(from) : load(from, count);
        };
        Floats moments[3] = {0.0F, 0.0F, 0.0F};
        for (int64_t row = 0; row < job.rows; ++row) {
            moments[0] += at(row);
        }
        moments[0] /= static_cast<float>(job.rows);
        for (int64_t row = 0; row < job.rows; ++row) {
            const Floats x = at(row) - moments[0];
            moments[1] += x;
            moments[2] = multiply_add(x, x, moments[2]);
        }
        TANDEM_FOR (i, 3) {
            float* to = job.moments + i * job.columns + first;
            count == lanes ? store(to, moments[i]) : store(to, moments[i], count);
        }
    }
}

__attribute__((flatten)) void resample(const Resampling& job) {
    for (int64_t row = 0; row < job.count; ++row) {
        const auto sum_taps = [&](auto sum, auto element) {
            for (int64_t tap = row * job.taps; tap < (row + 1) * job.taps; ++tap) {
                const int64_t index = job.indices[tap];
                if (index >= 0 && index < job.length && job.weights[tap] != 0) {
                    sum += element(job.input + index * job.columns) * job.weights[tap];
                }
            }
            return sum;
        };
        if (job.columns == 1) {
            job.output[row] = sum_taps(0.0F, [](const float* from) { return *from; });
            continue;
        }
        fill_row(job.output + row * job.columns, job.columns, [&](int64_t i, auto read) {
            return sum_taps(Floats(0.0F), [&](const float* from) { return read(from + i); });
        });
    }
}

__attribute__((flatten)) void dot_rows(const HeadRows& keys, const float* query, float* scores) {
    for (int64_t key = 0; key < keys.count; ++key) {
        const float* row = keys.data + key * keys.stride;
        Floats acc(0.0F);
        int64_t i = 0;
        for (; i + lanes <= keys.length; i += lanes) {
            acc = multiply_add(load(query + i), load(row + i), acc);
        }
        if (const int64_t rest = keys.length - i; rest > 0) {
            acc = multiply_add(load(query + i, rest), load(row + i, rest), acc);
        }
        scores[key] = fold_lanes(acc, formula::add<Floats>);
    }
}

__attribute__((flatten)) void weigh_rows(const HeadRows& values, const float* weights, float* sum) {
    const auto for_each_row = [&](auto add) {
        for (int64_t key = 0; key < values.count; ++key) {
            if (weights[key] >= 0) {
                add(values.data + key * values.stride, Floats(weights[key]));
            }
        }
    };
    constexpr int vectors = 4;
    int64_t first = 0;
    for (; first + vectors * lanes <= values.length; first += vectors * lanes) {
        Floats acc[vectors] = {0.0F, 0.0F, 0.0F, 0.0F};
        for_each_row([&](const float* row, Floats weight) {
            TANDEM_FOR (v, vectors) {
                acc[v] = multiply_add(weight, load(row + first + v * lanes), acc[v]);
            }
        });
        TANDEM_FOR (v, vectors) {
            store(sum + first + v * lanes, acc[v]);
        }
    }
    fill_row(sum + first, values.length - first, [&](int64_t i, auto read) {
        Floats acc(0.0F);
        for_each_row([&](const float* row, Floats weight) {
            acc = multiply_add(weight, read(row + first + i), acc);
        });
        return acc;
    });
}

}  // namespace tandem::cpu::TANDEM_ISA
