// The epilogue of four neighbouring columns of a product, as the host's SplitEpilogue says. The
// host defines these:
//   OUTPUT, BIAS, STORED                        the kinds of the result and of the operands
//   OUTPUT_ALIGNED                              whether rows are whole, aligned quads
//   MAY_ADD_BIAS, MAY_ADD_RESIDUAL, MAY_CLAMP   0 if the program need not be able to
//   STEPS, STEP_PARAMETERS                      the rest, as a list of the steps below
//   FOR_ROW_OPERANDS(X)                         X(type, name) for each row that those read
#ifndef TANDEM_EPILOGUE_H
#define TANDEM_EPILOGUE_H

#include "formulas.h"
#include "hooks.h"

#define output_t TYPE(OUTPUT)

// `adds` says whether there is a bias, and whether there is a residual.
#define EPILOGUE_PARAMETERS BUFFER(bias), BUFFER(residual), int2 adds, float2 bounds STEP_PARAMETERS

#define OPERAND_scalar(name) ((float4)(WIDEN(STORED)(*POINTER(stored_t, name))))
// With no branch round it, rows share the load.
#define OPERAND_row(name)                                               \
    LOAD4(STORED)(POINTER(stored_t, name) + (width_ > 0 ? column_ : 0), \
                  OUTPUT_ALIGNED ? 4 : width_, OUTPUT_ALIGNED)
#define OPERAND_whole(name) LOAD4(STORED)(POINTER(stored_t, name) + at_, count_, OUTPUT_ALIGNED)

#define UNARY_STEP(f, p) \
    value_ = (float4)(f(value_.x, p), f(value_.y, p), f(value_.z, p), f(value_.w, p));

#define BINARY_STEP(f, first, second)                                                  \
    {                                                                                  \
        const float4 a_ = first;                                                       \
        const float4 b_ = second;                                                      \
        value_ = (float4)(f(a_.x, b_.x), f(a_.y, b_.y), f(a_.z, b_.z), f(a_.w, b_.w)); \
    }

// A bias or a residual, or else -0, whose addition changes nothing.
#define ADDEND(kind, name, present, at, count)                                      \
    (present ? LOAD4(kind)(POINTER(TYPE(kind), name) + (at), count, OUTPUT_ALIGNED) \
             : (float4)(-0.0f))
#define BIAS_AT(column, count) ADDEND(BIAS, bias, (MAY_ADD_BIAS && adds.x), column, count)
#define RESIDUAL_AT(at, count) ADDEND(STORED, residual, (MAY_ADD_RESIDUAL && adds.y), at, count)

// Applies what follows the two additions to the first `count` lanes of `value`, which belong at
// `at` in the output. `width` of those columns exist, even if their row does not.
#define ACTIVATE(result, value, at, column, width, count) \
    do {                                                  \
        float4 value_ = (value);                          \
        const index_t at_ = (at);                         \
        const index_t column_ = (column);                 \
        const index_t width_ = (width);                   \
        const index_t count_ = (count);                   \
        if (MAY_CLAMP) UNARY_STEP(formula_clip, bounds)   \
        STEPS                                             \
        result = value_;                                  \
    } while (0)

#define ACTIVATE_AND_STORE(output, value, at, column, count)              \
    do {                                                                  \
        float4 result_;                                                   \
        ACTIVATE(result_, value, at, column, count, count);               \
        STORE_OUTPUT(OUTPUT, output, at, result_, count, OUTPUT_ALIGNED); \
    } while (0)

// The whole epilogue.
#define EPILOGUE_AND_STORE(output, value, at, column, count)                                  \
    ACTIVATE_AND_STORE(output, (value) + BIAS_AT(column, count) + RESIDUAL_AT(at, count), at, \
                       column, count)

#endif
