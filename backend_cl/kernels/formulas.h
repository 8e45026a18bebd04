// Each elementwise formula, once, on scalars of type T. The host defines T, for an integer
// also UNSIGNED_T, in which arithmetic wraps, and for a double DOUBLE. A program may include it
// again for each type of integer, with a SUFFIX for the names.
#ifndef TANDEM_FORMULAS_H
#define TANDEM_FORMULAS_H

#include "helpers.h"

#ifndef T
#define T float
#endif
#ifndef SUFFIX
#define SUFFIX
#endif

// A formula's name may be a macro of the driver's, so it is pasted before it can be expanded.
#define UNARY(name) static inline T JOIN(formula_##name, SUFFIX)(T x, float2 p)
#define BINARY(name) static inline T JOIN(formula_##name, SUFFIX)(T a, T b)

#define formula_equal(a, b) ((a) == (b))
#define formula_not_equal(a, b) ((a) != (b))
#define formula_less(a, b) ((a) < (b))
#define formula_less_equal(a, b) ((a) <= (b))
#define formula_where(condition, a, b) ((condition) ? (a) : (b))

#define formula_dequantize(x, scale, zero) (((float)(x) - (zero)) * (scale))

// For a zero point that is a whole number. A GPU converts narrow integers more slowly than it puts
// them under an exponent.
#define formula_dequantize_bytes(x, scale, zero) \
    ((as_float(0x4b400000 + (int)(x)) - (0x1.8p23f + (zero))) * (scale))

// These also take vectors of words.
#define formula_bitwise_and(a, b) ((a) & (b))
#define formula_bitwise_or(a, b) ((a) | (b))
#define formula_bitwise_xor(a, b) ((a) ^ (b))
#define formula_bitwise_not(x, p) (~(x))
#define formula_logical_not(x, p) ((x) ^ 0x01010101u)

// A NaN on either side is the result.
BINARY(minimum) { return a < b || a != a ? a : b; }
BINARY(maximum) { return a > b || a != a ? a : b; }
UNARY(value_above) { return x > p.x ? p.y : 0; }
UNARY(value_not_above) { return x > p.x ? 0 : p.y; }
UNARY(keep_above) { return x > p.x ? x : 0; }
UNARY(keep_not_above) { return x > p.x ? 0 : x; }

#ifdef UNSIGNED_T

// Rusticl 22 crashes on these two as comparisons, for bytes.
UNARY(relu) { return max(x, (T)0); }
UNARY(sign) { return (T)-1 < 0 ? clamp(x, (T)-1, (T)1) : min(x, (T)1); }

BINARY(saturating_add) { return add_sat(a, b); }
BINARY(saturating_subtract) { return sub_sat(a, b); }
BINARY(distance) { return a > b ? a - b : b - a; }

BINARY(add) { return (UNSIGNED_T)a + (UNSIGNED_T)b; }
BINARY(subtract) { return (UNSIGNED_T)a - (UNSIGNED_T)b; }
BINARY(multiply) { return (UNSIGNED_T)a * (UNSIGNED_T)b; }
UNARY(negative) { return 0 - (UNSIGNED_T)x; }
UNARY(abs) { return x < 0 ? (T)(0 - (UNSIGNED_T)x) : x; }

// The divisor is made safe first, since a compiler may divide before it selects.
BINARY(divide) {
    const bool minus_one = b < 0 && b == (T)-1;
    const T quotient = a / (b == 0 || minus_one ? 1 : b);
    return b == 0 ? 0 : minus_one ? (T)(0 - (UNSIGNED_T)a) : quotient;
}

BINARY(fmod) { return a % (b == 0 || (b < 0 && b == (T)-1) ? 1 : b); }

// A negative power rounds towards zero.
BINARY(power) {
    T result = b < 0 && a != 1 && a != (T)-1 ? 0 : 1;
    for (UNSIGNED_T bits = b; bits != 0; bits >>= 1, a = (UNSIGNED_T)a * (UNSIGNED_T)a) {
        result = bits & 1 ? (T)((UNSIGNED_T)result * (UNSIGNED_T)a) : result;
    }
    return result;
}

// A count outside the type's width shifts every bit out.
BINARY(left_shift) { return (ulong)b < 8 * sizeof(T) ? (UNSIGNED_T)a << b : 0; }
BINARY(right_shift) { return (ulong)b < 8 * sizeof(T) ? a >> b : a < 0 ? -1 : 0; }

#else

#ifdef DOUBLE
#define REAL(literal) literal
#else
#define REAL(literal) literal##f
#endif
#define FROM_LIBRARY(name) \
    static inline T formula_##name(T x, float2 p) { return name(x); }

BINARY(add) { return a + b; }
BINARY(subtract) { return a - b; }
BINARY(multiply) { return a * b; }
BINARY(divide) { return a / b; }
BINARY(saturating_add) { return a + b; }
BINARY(saturating_subtract) { return a - b; }
BINARY(distance) { return fabs(a - b); }
UNARY(sign) { return x > 0 ? 1 : x < 0 ? -1 : x; }
UNARY(relu) { return x < 0 ? 0 : x; }
BINARY(prelu) { return a < 0 ? a * b : a; }
BINARY(fmod) { return fmod(a, b); }
BINARY(power) { return pow(a, b); }

FROM_LIBRARY(erf)
FROM_LIBRARY(exp)
FROM_LIBRARY(log)
FROM_LIBRARY(expm1)
FROM_LIBRARY(log1p)
FROM_LIBRARY(sqrt)
FROM_LIBRARY(floor)
FROM_LIBRARY(ceil)
FROM_LIBRARY(sin)
FROM_LIBRARY(cos)
FROM_LIBRARY(tan)
FROM_LIBRARY(asin)
FROM_LIBRARY(acos)
FROM_LIBRARY(atan)
FROM_LIBRARY(sinh)
FROM_LIBRARY(cosh)
FROM_LIBRARY(asinh)
FROM_LIBRARY(acosh)
FROM_LIBRARY(atanh)

// NVIDIA's library takes care of subnormal results with branches and scalings, which would be most
// of an epilogue. These flush them to 0.
#if defined(__NV_CL_C_VERSION) && TANDEM_SM >= 80 && !defined(DOUBLE)
#define HAS_PTX 1
#define FROM_PTX(name, instruction)            \
    static inline float name(float x) {        \
        asm(instruction " %0, %0;" : "+f"(x)); \
        return x;                              \
    }
FROM_PTX(quick_reciprocal, "rcp.approx.ftz.f32")
FROM_PTX(quick_exp2, "ex2.approx.ftz.f32")
#else
#define HAS_PTX 0
#define quick_reciprocal(x) (1 / (x))
#define quick_exp2 exp2
#endif

// A NaN is kept, and a bound that is NaN is none.
UNARY(clip) {
#if HAS_PTX
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(fmax(p.x, -INFINITY)));
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(fmin(p.y, INFINITY)));
    return x;
#else
    const T raised = x < p.x ? p.x : x;
    return raised > p.y ? p.y : raised;
#endif
}

UNARY(sigmoid) {
#if HAS_PTX
    // What the change of base rounds away is a factor close to 1.
    x = formula_clip(x, (float2)(-100.0f, 100.0f));
    const float power = x * -M_LOG2E_F;
    return quick_reciprocal(fma(quick_exp2(power), 1 + fma(power, -M_LN2_F, -x), 1.0f));
#else
    return 1 / (1 + exp(-x));
#endif
}

UNARY(negative) { return -x; }
UNARY(abs) { return fabs(x); }
UNARY(round) { return rint(x); }
UNARY(leaky_relu) { return x < 0 ? x * p.x : x; }
UNARY(elu) { return x < 0 ? expm1(x) * p.x : x; }
UNARY(silu) { return x * formula_sigmoid(x, p); }
UNARY(softplus) { return formula_relu(x, p) + log1p(exp(-fabs(x))); }

#ifdef DOUBLE
UNARY(gelu) { return x * 0.5 * (1 + erf(x * 0.70710678118654752)); }
#else
// The normal distribution's tail is 2 to the power of a polynomial, to within 2^-23.
UNARY(gelu) {
    const float t = fabs(x);
    float power = TANDEM_MAD(TANDEM_MAD(5.96957307e-6f, t, -3.39992694e-5f), t, -4.79843904e-4f);
    power = TANDEM_MAD(TANDEM_MAD(TANDEM_MAD(power, t, 7.46839587e-3f), t, -5.27397506e-2f), t,
                       -0.459142208f);
    power = TANDEM_MAD(TANDEM_MAD(power, t, -1.15111089f), t, -1.0f);
    const float tail = t < 5.5f ? quick_exp2(power) : 0.0f;
    return x * (x > 0 ? 1 - tail : tail);
}
#endif

// From here on tanh rounds to 1, though PoCL's never quite does.
#define SATURATED (sizeof(T) == 4 ? 9.011f : 19.062f)
UNARY(tanh) { return fabs(x) > SATURATED ? copysign((T)1, x) : tanh(x); }

UNARY(hard_sigmoid) { return formula_clip(x * p.x + p.y, (float2)(0.0f, 1.0f)); }
UNARY(hard_swish) {
    return x * formula_clip(x * REAL(0x1.5555555555555p-3) + 0.5f, (float2)(0.0f, 1.0f));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
UNARY(gelu_tanh) {
    const T twice = x * (REAL(1.5957691216057308) + x * x * REAL(0.07135481627260025));
    return x * (twice < -2 * SATURATED ? 0 : formula_sigmoid(twice, p));
}

// An epilogue's Requantize. The store saturates.
UNARY(quantize) { return rint(x / p.x) + p.y; }

// The same for results of 8 bits and a scale of 1. A sum does the rounding.
UNARY(round_bytes) { return (x + 0x1.8p23f) - (0x1.8p23f - p.y); }

// The same for a moderate scale. One correction makes the product with its
// reciprocal the correctly rounded quotient (Brisebarre, Muller and Raina).
UNARY(quantize_bytes) {
#ifdef TANDEM_UNFUSED
    return formula_round_bytes(x / p.x, p);
#else
    const T guess = quick_reciprocal((T)p.x);
    const T inverse = fma(fma(-guess, (T)p.x, (T)1), guess, guess);
    const T rough = x * inverse;
    const T quotient = fabs(rough) < 0x1p20f ? fma(fma(-rough, (T)p.x, x), inverse, rough) : rough;
    return formula_round_bytes(quotient, p);
#endif
}

#undef FROM_LIBRARY
#endif

#undef UNARY
#undef BINARY

#endif
