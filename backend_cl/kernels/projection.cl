// A decoder's GEMV on floats. It is bound by reading the weights, which are [n][k].
//
//            item 0   item 1   item 2   ...   item 0
//          +--------+--------+--------+-----+--------+
//       x  |   8    |   8    |   8    |     |   8    |     in registers
//          +--------+--------+--------+-----+--------+
//       W  |        |        |        |     |        |     COLUMNS rows of W, and as many of G
//          +--------+--------+--------+-----+--------+
//
// The work-items take turns along K, STEPS_AT_ONCE at a time, and then add up their accumulators in
// local memory.
#include "projection.h"

#define SUMS (PRODUCTS + NORM)  // The last is that of the squares.
#define SLICES (ITEMS < 8 ? ITEMS : 8)

#define LOAD_WEIGHTS(name, column, at) \
    LOAD8(STORED)(POINTER(stored_t, name) + ((column) * k + (at)), k - (at), ALIGNED)
#define QUAD_OF(first, j)                                                         \
    (float4)(partial[first][j], partial[(first) + 1][j], partial[(first) + 2][j], \
             partial[(first) + 3][j])

GROUP_OF(ITEMS)
kernel void projection(PROJECTION_PARAMETERS(BUFFER)) {
    local float partial[SUMS][ITEMS + SLICES];
    FIND_PLACE();

    float acc[PRODUCTS + 1];
    TANDEM_FOR (i, PRODUCTS + 1) acc[i] = 0.0f;
    for (int first = item * 8; first < k; first += STEPS_AT_ONCE * ITEMS * 8) {
        // The weights are asked for first, since they take the longest to come.
        float8 weights[STEPS_AT_ONCE][PRODUCTS];
        TANDEM_FOR (step, STEPS_AT_ONCE) {
            TANDEM_FOR (i, COLUMNS) {
                const uindex_t column = min(first_column + i, n - 1);
                weights[step][i] = LOAD_WEIGHTS(w, column, first + step * ITEMS * 8);
#ifdef GATE
                weights[step][COLUMNS + i] = LOAD_WEIGHTS(g, column, first + step * ITEMS * 8);
#endif
            }
        }
        TANDEM_FOR (step, STEPS_AT_ONCE) {
            const float8 values = LOAD_X(first + step * ITEMS * 8, acc[PRODUCTS]);
            TANDEM_FOR (i, PRODUCTS) acc[i] = add_products8(acc[i], weights[step][i], values);
        }
    }

    TANDEM_FOR (i, SUMS) partial[i][item] = acc[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < SUMS * SLICES; i += ITEMS) {
        local float* slice = partial[i / SLICES] + i % SLICES;
        float sum = 0.0f;
        TANDEM_FOR (j, ITEMS / SLICES) sum += slice[j * SLICES];
        slice[ITEMS] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_OWN_QUADS(q, i) {
        float4 value = 0.0f;
        float4 gate = 0.0f;
        float squares = 0.0f;
        TANDEM_FOR (j, SLICES) {
            value += QUAD_OF(i, ITEMS + j);
            gate += QUAD_OF(PRODUCTS - COLUMNS + i, ITEMS + j);
            squares += partial[SUMS - 1][ITEMS + j];
        }
        STORE_PROJECTED(q, i, value, gate, squares);
    }
}
