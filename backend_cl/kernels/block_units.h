// The units of block_projection.cl in plain OpenCL C.
#ifndef TANDEM_BLOCK_UNITS_H
#define TANDEM_BLOCK_UNITS_H

// The step's place also keeps neighbouring units on different banks.
typedef struct {
    float4 quads[UNIT / 4];
    float step;  // What int8 values stand for.
} Unit;

static inline void stage_eight(local Unit* unit, uint eight, float8 x, float2 factors) {
    if (INT8) {
        x = x * factors.x + ROUNDER - ROUNDER;
        if (eight == 0) unit->step = factors.y;
    }
    unit->quads[2 * eight] = x.lo;
    unit->quads[2 * eight + 1] = x.hi;
}

static inline float2 multiply_units(const Weights* pair, local const Unit* unit, uint row_lane) {
    float sums[2];
    sums[0] = sums[1] = 0.0f;
    TANDEM_FOR (quad, UNIT / 4) {
        const float4 four = unit->quads[quad];
        TANDEM_LANES(float, x, four);
        TANDEM_FOR (i, 8) {
            const int code = 4 * quad + i / 2;
            const Weights* w = pair + i % 2;
            sums[i % 2] =
                TANDEM_MAD(decoded(w->words[code / WORD_CODES], code % WORD_CODES, w->zero),
                           x[i / 2], sums[i % 2]);
        }
    }
    return (float2)(sums[0], sums[1]) * (INT8 ? unit->step : 1.0f);
}

#endif
