// A decoder's GEMV, with the RMS norm before it and the gate after it. It is bound by reading the
// weights, which are [n][k].
//
//            item 0   item 1   item 2   ...   item 0
//          +--------+--------+--------+-----+--------+
//       x  |  UNIT  |  UNIT  |  UNIT  |     |  UNIT  |     in registers
//          +--------+--------+--------+-----+--------+
//       W  |        |        |        |     |        |     COLUMNS rows of W, and as many of G
//          +--------+--------+--------+-----+--------+
//
// A work-group makes COLUMNS results of one row. Its work-items take turns along K, and then add up
// their accumulators in local memory. The norm's factor is the same for all of x, so it comes last.
//
// The host defines these, and what epilogue.h and for quantised weights blocks.h need:
//   ITEMS, COLUMNS   the work-group's size, and its results, which are whole quads
//   ALIGNED          whether K is a multiple of 8
//   NORM             whether there is a norm
//   GATE             the gate's formula, if there is one
//   INT8, DP4A       whether activations are rounded to int8, and whether they meet the codes in
//   PTX
#include "epilogue.h"

#ifdef BITS
#include "blocks.h"
#define UNIT (BLOCK < 32 ? BLOCK : 32)
#define WEIGHT_PARAMETERS BLOCK_PARAMETERS
#else
#define UNIT 8
#define WEIGHT_PARAMETERS BUFFER
#endif
#if DP4A
#include "nvidia_ptx.h"
#endif

#ifdef GATE
#define PRODUCTS (2 * COLUMNS)
#define GATE_PARAMETERS WEIGHT_PARAMETERS(g), float2 gate_parameters,
#else
#define PRODUCTS COLUMNS
#define GATE_PARAMETERS
#endif
#define SUMS (PRODUCTS + NORM)  // The last is that of the squares.
#define SLICES (ITEMS < 8 ? ITEMS : 8)

// A unit of x, as the weights meet it.
typedef struct {
    float values[UNIT];
    float step;  // What int8 values stand for.
    uint bytes[UNIT / 4];
    int sum;  // Of the bytes.
} Unit;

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

static inline Unit load_unit(global const stored_t* x, global const stored_t* scale, int first,
                             int k, float* squares) {
    Unit unit;
    unit.step = 1.0f;
    TANDEM_FOR (i, UNIT / 8) vstore8(load_x(x, scale, first + 8 * i, k, squares), i, unit.values);
#if INT8
    uint largest = 0;
    float unused = 0.0f;
    for (int i = 0; i < BLOCK / 8; ++i) {
        const int at = first / BLOCK * BLOCK + 8 * i;
        largest = largest_bits(
            largest, BLOCK == UNIT ? vload8(i, unit.values) : load_x(x, scale, at, k, &unused));
    }
    const float2 factors = int8_factors(largest);
    unit.step = factors.y;
    // Adding this rounds to an integer, and leaves that in the low bits.
    const float rounder = 0x1.8p23f;
    TANDEM_FOR (i, UNIT) unit.values[i] = unit.values[i] * factors.x + rounder;
#if DP4A
    // In the order in which shifts and masks bring the codes out of a word.
    const int planes = 8 / BITS;
    unit.sum = 0;
    TANDEM_FOR (quad, UNIT / 4) {
        const float* from = unit.values + quad / planes * WORD_CODES + quad % planes;
        unit.bytes[quad] = as_uint((uchar4)(as_uint(from[0]), as_uint(from[planes]),
                                            as_uint(from[2 * planes]), as_uint(from[3 * planes])));
        unit.sum = dp4a(0x01010101u, unit.bytes[quad], unit.sum);
    }
#else
    TANDEM_FOR (i, UNIT) unit.values[i] -= rounder;
#endif
#endif
    return unit;
}

#ifdef BITS

// One unit of one row of weights.
typedef struct {
    uint words[UNIT / WORD_CODES];
    float scale;
    float zero;
} Weights;

static inline Weights load_weights(global const uint* words, float scale, float zero) {
    Weights w = {{0}, scale, zero};
#if UNIT / WORD_CODES >= 4
    TANDEM_FOR (i, UNIT / WORD_CODES / 4) vstore4(((global const uint4*)words)[i], i, w.words);
#else
    TANDEM_FOR (i, UNIT / WORD_CODES) w.words[i] = words[i];
#endif
    return w;
}

// `row_length` is K in whole blocks.
#define LOAD_WEIGHTS(name, row, first)                                                             \
    load_weights(POINTER(uint, name) + ((row) * (row_length / WORD_CODES) + (first) / WORD_CODES), \
                 SCALE_OF(name, (row) * (row_length / BLOCK) + (first) / BLOCK),                   \
                 ZERO_OF(name, (row) * (row_length / BLOCK) + (first) / BLOCK))

static inline float add_unit(float acc, const Weights* w, const Unit* x) {
#if DP4A
    const int planes = 8 / BITS;
    int whole = 0;
    TANDEM_FOR (quad, UNIT / 4) {
        const uint codes = w->words[quad / planes] >> (quad % planes * BITS);
        whole = dp4a(codes & (0x01010101u * ((1u << BITS) - 1)), x->bytes[quad], whole);
    }
    const float sum = fma(-w->zero, (float)x->sum, (float)whole);
#else
    float sum = 0.0f;
    TANDEM_FOR (i, UNIT) {
        sum = fma(decoded(w->words[i / WORD_CODES], i % WORD_CODES, w->zero), x->values[i], sum);
    }
#endif
    return fma(sum * x->step, w->scale, acc);
}

#else

typedef float8 Weights;
#define LOAD_WEIGHTS(name, row, first) \
    LOAD8(STORED)(POINTER(stored_t, name) + ((row) * row_length + (first)), k - (first), ALIGNED)

static inline float add_unit(float acc, const Weights* w, const Unit* x) {
    return add_products8(acc, *w, vload8(0, x->values));
}

#endif

// `sizes` is m, n, k, and the length of a row of weights.
GROUP_OF(ITEMS)
kernel void projection(BUFFER(x), WEIGHT_PARAMETERS(w), GATE_PARAMETERS BUFFER(scale),
                       float epsilon, BUFFER(y), int4 sizes, EPILOGUE_PARAMETERS) {
    local float partial[SUMS][ITEMS + SLICES];

    const int item = get_local_id(0);
    const uint group = get_global_id(0) / ITEMS;
    const index_t row = group % sizes.x;
    const index_t first_column = group / sizes.x * COLUMNS;
    const index_t n = sizes.y;
    const int k = sizes.z;
    const uint row_length = sizes.w;

    float acc[PRODUCTS + 1] = {0.0f};
    UNROLL_BY(STEPS_AT_ONCE)
    for (uint first = item * UNIT; first < k; first += ITEMS * UNIT) {
        // The weights are asked for first, since they take the longest to come.
        Weights weights[PRODUCTS];
        TANDEM_FOR (i, COLUMNS) {
            const uindex_t column = min(first_column + i, n - 1);
            weights[i] = LOAD_WEIGHTS(w, column, first);
#ifdef GATE
            weights[COLUMNS + i] = LOAD_WEIGHTS(g, column, first);
#endif
        }
        const Unit unit = load_unit(POINTER(stored_t, x) + row * k, POINTER(stored_t, scale), first,
                                    k, &acc[PRODUCTS]);
        TANDEM_FOR (i, PRODUCTS) acc[i] = add_unit(acc[i], &weights[i], &unit);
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
#define QUAD_OF(first, j)                                                         \
    (float4)(partial[first][j], partial[(first) + 1][j], partial[(first) + 2][j], \
             partial[(first) + 3][j])
    for (int i = item * 4; i < COLUMNS; i += ITEMS * 4) {
        float4 value = 0.0f;
        float4 gate = 0.0f;
        float squares = 0.0f;
        TANDEM_FOR (j, SLICES) {
            value += QUAD_OF(i, ITEMS + j);
            gate += QUAD_OF(PRODUCTS - COLUMNS + i, ITEMS + j);
            squares += partial[SUMS - 1][ITEMS + j];
        }
        const float factor = NORM ? 1.0f / sqrt(squares / k + epsilon) : 1.0f;
        value *= factor;
#ifdef GATE
        gate *= factor;
        value *= (float4)(GATE(gate.x, gate_parameters), GATE(gate.y, gate_parameters),
                          GATE(gate.z, gate_parameters), GATE(gate.w, gate_parameters));
#endif
        const index_t column = first_column + i;
        EPILOGUE_AND_STORE(POINTER(output_t, y), value, row * n + column, column, n - column);
    }
}
