// What a decoder's GEMV kernels share: the RMS norm before the product, and the gate after it. The
// norm's factor is the same for all of x, so it comes last.
//
// The host defines these, and what epilogue.h needs:
//   ITEMS, COLUMNS   the work-group's size, and its results of one row, which are whole quads
//   ALIGNED          whether K is a multiple of 8
//   NORM             whether there is a norm
//   GATE             the gate's formula, if there is one
#ifndef TANDEM_PROJECTION_H
#define TANDEM_PROJECTION_H

#include "epilogue.h"

#ifdef GATE
#define PRODUCTS (2 * COLUMNS)
#define GATE_PARAMETERS(WEIGHTS) WEIGHTS(g), float2 gate_parameters,
#define GATED(value, gate)                                                               \
    (value) * (float4)(GATE((gate).x, gate_parameters), GATE((gate).y, gate_parameters), \
                       GATE((gate).z, gate_parameters), GATE((gate).w, gate_parameters))
#else
#define PRODUCTS COLUMNS
#define GATE_PARAMETERS(WEIGHTS)
#define GATED(value, gate) (value)
#endif

// `sizes` is m, n, k, and the length of a row of weights.
#define PROJECTION_PARAMETERS(WEIGHTS)                                                       \
    BUFFER(x), WEIGHTS(w), GATE_PARAMETERS(WEIGHTS) BUFFER(scale), float epsilon, BUFFER(y), \
        int4 sizes, EPILOGUE_PARAMETERS

// Declares a work-item's place. The first few have a quad of results each, whose bias and residual
// are loaded at once, since they take long to come.
#define FIND_PLACE()                                                                   \
    const int item = get_local_id(0);                                                  \
    const uint group = get_global_id(0) / ITEMS;                                       \
    const index_t row = sizes.x == 1 ? 0 : group % sizes.x;                            \
    const index_t first_column = (sizes.x == 1 ? group : group / sizes.x) * COLUMNS;   \
    const index_t n = sizes.y;                                                         \
    const int k = sizes.z;                                                             \
    float4 addends[2][OWN_QUADS];                                                      \
    FOR_OWN_QUADS(q, i) {                                                              \
        addends[0][q] = BIAS_AT(first_column + i, n - first_column - i);               \
        addends[1][q] = RESIDUAL_AT(row * n + first_column + i, n - first_column - i); \
    }

#define OWN_QUADS ((COLUMNS / 4 + ITEMS - 1) / ITEMS)
#define FOR_OWN_QUADS(q, i)   \
    TANDEM_FOR (q, OWN_QUADS) \
        for (int i = (item + q * ITEMS) * 4; i < COLUMNS; i = COLUMNS)

// Stores quad q of the work-item's, which starts at column i of the work-group's.
#define STORE_PROJECTED(q, i, value, gate, squares)                                   \
    do {                                                                              \
        const float factor = NORM ? 1.0f / sqrt((squares) / k + epsilon) : 1.0f;      \
        const index_t column = first_column + i;                                      \
        ACTIVATE_AND_STORE(                                                           \
            POINTER(output_t, y),                                                     \
            GATED((value) * factor, (gate) * factor) + addends[0][q] + addends[1][q], \
            row * n + column, column, n - column);                                    \
    } while (0)

// Eight of x times the norm's scale. Their squares are added to a sum.
static inline float8 load_x(global const stored_t* x, global const stored_t* scale, int at, int k,
                            float* squares) {
    const float8 values = LOAD8(STORED)(x + at, k - at, ALIGNED);
    if (!NORM) {
        return values;
    }
    *squares = add_products8(*squares, values, values);
    return values * LOAD8(STORED)(scale + at, k - at, ALIGNED);
}
#define LOAD_X(at, squares) \
    load_x(POINTER(stored_t, x) + row * k, POINTER(stored_t, scale), at, k, &squares)

#endif
