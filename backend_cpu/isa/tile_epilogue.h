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

/// Calls `visit(r, the start of row r)`.
template <int rows, class T, class Visit>
TANDEM_INLINE void for_each_row(T* start, int64_t stride, Visit visit) {
    advance(start, 0);
    for_each_vector<rows, 1>([&](int r, int) {
        visit(r, start);
        advance(start, stride);
    });
}

template <class T, int rows, int vectors, bool ragged>
TANDEM_INLINE void add_tile(Vector<T> (&sums)[rows][vectors], Columns<vectors, ragged> columns,
                            const T* tile, int64_t stride) {
    for_each_row<rows>(tile, stride, [&](int r, const T* line) {
        for_each_vector<1, vectors>([&](int, int v) { sums[r][v] += columns.read(line, v); });
    });
}

template <class T, int rows, int vectors, bool ragged>
TANDEM_INLINE void store_tile(const Vector<T> (&sums)[rows][vectors],
                              Columns<vectors, ragged> columns, T* tile, int64_t stride) {
    for_each_row<rows>(tile, stride, [&](int r, T* line) {
        for_each_vector<1, vectors>([&](int, int v) { columns.write(line, v, sums[r][v]); });
    });
}

/// Applies a Finish, all but its scale, to a tile of sums.
template <int rows, int vectors, bool ragged>
TANDEM_INLINE void finish_tile(Floats (&sums)[rows][vectors], const Finish& finish,
                               Columns<vectors, ragged> columns, int64_t row, int64_t column) {
    if (finish.bias != nullptr) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { sums[r][v] += columns.read(finish.bias + column, v); });
    }
    if (finish.residual != nullptr) {
        const int64_t stride = finish.residual_stride;
        add_tile(sums, columns, finish.residual + row * stride + column, stride);
    }
    // These take turns with multiply-adds, so they are left out where they do nothing.
    if (finish.lowest > -infinity) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { sums[r][v] = at_least(sums[r][v], finish.lowest); });
    }
    if (finish.highest < infinity) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { sums[r][v] = at_most(sums[r][v], finish.highest); });
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
