// formula_cast, from A_T to OUT_T. The host defines FROM_<kind> and TO_<kind>, where the kind is
// F16, BF16, FLOAT, INTEGER or BOOL.
#ifndef TANDEM_CAST_H
#define TANDEM_CAST_H

#include "helpers.h"

static inline OUT_T formula_cast(A_T stored, float2 unused) {
#if defined(FROM_F16)
    const float x = from_f16(stored);
#elif defined(FROM_BF16)
    const float x = from_bf16(stored);
#else
    const A_T x = stored;
#endif

#if defined(TO_F16)
    return to_f16((float)x);
#elif defined(TO_BF16)
    return to_bf16((float)x);
#elif defined(TO_BOOL)
    return x != 0;
#elif defined(TO_INTEGER) && !defined(FROM_INTEGER) && !defined(FROM_BOOL)
    return isnan(x) ? 0 : CONVERT_SATURATED(OUT_T, x);
#else
    return (OUT_T)x;
#endif
}

#endif
