// Normalisation and interpolation of contiguous rows.
#include "isa/entries.h"
#include "isa/formulas.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// The mean of x - shift, or of its square. Blocks keep a row of millions accurate.
template <bool squares>
TANDEM_INLINE float moment(const float* row, int64_t length, float shift) {
    constexpr int64_t block = 2048;
    const auto add = [shift](Floats sum, Floats x) {
        return squares ? multiply_add(x - shift, x - shift, sum) : sum + (x - shift);
    };
    double total = 0;
    int64_t i = 0;
    while (i + 2 * lanes <= length) {
        Floats even(0.0F);
        Floats odd(0.0F);
        for (const int64_t end = smaller(length, i + block); i + 2 * lanes <= end; i += 2 * lanes) {
            even = add(even, load(row + i));
            odd = add(odd, load(row + i + lanes));
        }
        total += fold_lanes(even + odd, formula::add<Floats>);
    }
    for (; i < length; ++i) {
        const double x = row[i] - shift;
        total += squares ? x * x : x;
    }
    return static_cast<float>(total / static_cast<double>(length));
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

__attribute__((flatten)) void normalise(const NormRows& job) {
    for (int64_t row = 0; row < job.rows; ++row) {
        const float* input = job.input + row * job.length;
        // The variance is taken about the mean, so that a large mean does not cancel it.
        const float mean = job.centred ? moment<false>(input, job.length, 0) : 0;
        const float factor =
            1 / __builtin_sqrtf(moment<true>(input, job.length, mean) + job.epsilon);
        fill_row(job.output + row * job.length, job.length, [&](int64_t i, auto read) {
            Floats y = (read(input + i) - mean) * factor;
            y = job.scale != nullptr ? y * read(job.scale + i) : y;
            return job.bias != nullptr ? y + read(job.bias + i) : y;
        });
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

}  // namespace tandem::cpu::TANDEM_ISA
