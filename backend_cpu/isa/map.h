// The loops that apply a formula to a Map.
#pragma once

#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA {

/// Loops take this by value, so that it stays in registers while they store bytes.
template <class T>
struct RowCursor {
    const T* data;
    int64_t step;

    TANDEM_INLINE const T* at(int64_t column) const { return data + column * step; }
};

/// One row of an input. A repeated element is read from a small buffer that never advances.
template <class T, int width>
class RowReader {
public:
    TANDEM_INLINE RowReader(const MapInput& input, int64_t row)
        : data_(static_cast<const T*>(input.data) + row * input.row_stride),
          step_(input.repeats ? 0 : 1) {
        if (input.repeats) {
            const T value = *data_;
            for (T& copy : repeated_) {
                copy = value;
            }
            data_ = repeated_;
        }
    }

    /// It gives up to `width` elements from a column on.
    TANDEM_INLINE RowCursor<T> cursor() const { return {data_, step_}; }

private:
    const T* data_;
    int64_t step_;
    alignas(64) T repeated_[width];
};

template <class T>
TANDEM_INLINE T* output_row(const Map& map, int64_t row) {
    return static_cast<T*>(map.output) + row * map.output_stride;
}

template <int together, class T, class Formula, class... Cursors>
TANDEM_INLINE void vector_row(T* output, int64_t columns, Formula formula, Cursors... in) {
    constexpr int64_t width = lanes_of<T>;
    int64_t column = 0;
    if constexpr (together > 1) {
        for (; column + together * width <= columns; column += together * width) {
            Vector<T> results[together];
            TANDEM_FOR (v, together) {
                results[v] = formula(load(in.at(column + v * width))...);
            }
            TANDEM_FOR (v, together) {
                store(output + column + v * width, results[v]);
            }
        }
    }
    for (; column + width <= columns; column += width) {
        store(output + column, formula(load(in.at(column))...));
    }
    if (const int64_t rest = columns - column; rest > 0) {
        store(output + column, formula(load(in.at(column), rest)...), rest);
    }
}

/// Applies a formula on vectors to inputs of the output's type. `inputs` counts from 0. A long
/// formula is bound by latency, unless several vectors go through it `together`.
template <class T, int together, int... inputs, class Formula>
TANDEM_INLINE void map_vectors(const Map& map, Formula formula) {
    for (int64_t row = 0; row < map.rows; ++row) {
        vector_row<together>(output_row<T>(map, row), map.columns, formula,
                             RowReader<T, lanes_of<T>>(map.inputs[inputs], row).cursor()...);
    }
}

/// Formulas that change the element's width are written on scalars, in runs of this length that
/// the compiler vectorises. Their output never overlaps an input.
inline constexpr int run_length = 256;

template <class T>
using RunReader = RowReader<T, run_length>;

template <class T, class Formula, class... Inputs>
TANDEM_INLINE void scalar_run(T* __restrict output, int64_t count, Formula formula,
                              const Inputs*... inputs) {
    for (int64_t i = 0; i < count; ++i) {
        output[i] = formula(inputs[i]...);
    }
}

template <class T, class Formula, class... Readers>
TANDEM_INLINE void scalar_row(T* output, int64_t columns, Formula formula, const Readers&... in) {
    for (int64_t column = 0; column < columns; column += run_length) {
        scalar_run(output + column, smaller(run_length, columns - column), formula,
                   in.cursor().at(column)...);
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
