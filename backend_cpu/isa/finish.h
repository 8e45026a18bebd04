#pragma once

#include "isa/formulas.h"

namespace tandem::cpu::TANDEM_ISA {

/// A run of vectors across the columns. If it is ragged, its last vector has `last` elements.
template <int vectors, bool ragged>
struct Columns {
    int64_t last;

    template <class T>
    TANDEM_INLINE Vector<T> read(const T* row, int v) const {
        const T* from = row + v * lanes_of<T>;
        return ragged && v == vectors - 1 ? load(from, last) : load(from);
    }

    template <class T>
    TANDEM_INLINE void write(T* row, int v, Vector<T> value) const {
        T* to = row + v * lanes_of<T>;
        if (ragged && v == vectors - 1) {
            store(to, value, last);
        } else {
            store(to, value);
        }
    }
};

template <int rows, int vectors, class Visit>
TANDEM_INLINE void for_each_vector(Visit visit) {
    TANDEM_UNROLL
    for (int r = 0; r < rows; ++r) {
        TANDEM_UNROLL
        for (int v = 0; v < vectors; ++v) {
            visit(r, v);
        }
    }
}

/// Applies a Finish to a tile of sums that starts `offset` elements into the output, at `column`.
template <int rows, int vectors, bool ragged>
TANDEM_INLINE void finish_tile(Floats (&sums)[rows][vectors], const Finish& finish,
                               Columns<vectors, ragged> columns, int64_t column, int64_t offset,
                               int64_t stride) {
    if (finish.bias != nullptr) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { sums[r][v] += columns.read(finish.bias + column, v); });
    }
    if (finish.residual != nullptr) {
        for_each_vector<rows, vectors>([&](int r, int v) {
            sums[r][v] += columns.read(finish.residual + offset + r * stride, v);
        });
    }
    for_each_vector<rows, vectors>([&](int r, int v) {
        sums[r][v] = formula::clip(sums[r][v], {finish.lowest, finish.highest});
    });
}

}  // namespace tandem::cpu::TANDEM_ISA
