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
TANDEM_INLINE void add_tile(Vector<T> (&acc)[rows][vectors], Columns<vectors, ragged> columns,
                            const T* tile, int64_t stride) {
    for_each_row<rows>(tile, stride, [&](int r, const T* line) {
        for_each_vector<1, vectors>([&](int, int v) { acc[r][v] += columns.read(line, v); });
    });
}

template <class T, int rows, int vectors, bool ragged>
TANDEM_INLINE void store_tile(const Vector<T> (&acc)[rows][vectors],
                              Columns<vectors, ragged> columns, T* tile, int64_t stride) {
    for_each_row<rows>(tile, stride, [&](int r, T* line) {
        for_each_vector<1, vectors>([&](int, int v) { columns.write(line, v, acc[r][v]); });
    });
}

/// Applies a TileEpilogue's first part to a tile of accumulators.
template <int rows, int vectors, bool ragged>
TANDEM_INLINE void apply_epilogue(Floats (&acc)[rows][vectors], const TileEpilogue& epilogue,
                                  Columns<vectors, ragged> columns, int64_t row, int64_t column) {
    if (epilogue.bias != nullptr) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { acc[r][v] += columns.read(epilogue.bias + column, v); });
    }
    if (epilogue.residual != nullptr) {
        const int64_t stride = epilogue.output_stride;
        add_tile(acc, columns, epilogue.residual + row * stride + column, stride);
    }
    // These take turns with multiply-adds, so they are left out where they do nothing.
    if (epilogue.lowest > -infinity) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { acc[r][v] = at_least(acc[r][v], epilogue.lowest); });
    }
    if (epilogue.highest < infinity) {
        for_each_vector<rows, vectors>(
            [&](int r, int v) { acc[r][v] = at_most(acc[r][v], epilogue.highest); });
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
