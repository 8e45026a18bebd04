// Finishes four neighbouring columns of a product. The host defines EPILOGUE_PARAMETERS,
// EPILOGUE_STEPS (a list of the steps below) and OUTPUT_ALIGNED.
#ifndef TANDEM_EPILOGUE_H
#define TANDEM_EPILOGUE_H

#include "formulas.h"

#define OPERAND_scalar(name) ((float4)(*POINTER(float, name)))
#define OPERAND_row(name) load_quad(POINTER(float, name) + column_, count_, OUTPUT_ALIGNED)
#define OPERAND_whole(name) load_quad(POINTER(float, name) + at_, count_, OUTPUT_ALIGNED)

#define UNARY_STEP(f, p) \
    value_ = (float4)(f(value_.x, p), f(value_.y, p), f(value_.z, p), f(value_.w, p));

#define BINARY_STEP(f, first, second)                                                  \
    {                                                                                  \
        const float4 a_ = first;                                                       \
        const float4 b_ = second;                                                      \
        value_ = (float4)(f(a_.x, b_.x), f(a_.y, b_.y), f(a_.z, b_.z), f(a_.w, b_.w)); \
    }

// Applies the steps to the first `count` lanes of `value`, and stores those at `output + at`.
#define FINISH_QUAD(output, value, at, column, count)               \
    do {                                                            \
        float4 value_ = (value);                                    \
        const index_t at_ = (at);                                   \
        const index_t column_ = (column);                           \
        const index_t count_ = (count);                             \
        EPILOGUE_STEPS                                              \
        store_quad((output) + at_, value_, count_, OUTPUT_ALIGNED); \
    } while (0)

#endif
