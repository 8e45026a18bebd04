// Each elementwise formula, once, on scalars of type T. The host defines T, and for an integer
// also UNSIGNED_T, in which arithmetic wraps.
#ifndef TANDEM_FORMULAS_H
#define TANDEM_FORMULAS_H

#include "helpers.h"

#ifndef T
#define T float
#endif

// A formula's name may be a macro of the driver's, so it is pasted before it can be expanded.
#define UNARY(name) static inline T formula_##name(T x, float2 p)
#define BINARY(name) static inline T formula_##name(T a, T b)

#define formula_equal(a, b) ((a) == (b))
#define formula_not_equal(a, b) ((a) != (b))
#define formula_less(a, b) ((a) < (b))
#define formula_less_equal(a, b) ((a) <= (b))
#define formula_where(condition, a, b) ((condition) ? (a) : (b))

// These also take vectors of words.
#define formula_bitwise_and(a, b) ((a) & (b))
#define formula_bitwise_or(a, b) ((a) | (b))
#define formula_bitwise_xor(a, b) ((a) ^ (b))
#define formula_bitwise_not(x, p) (~(x))
#define formula_logical_not(x, p) ((x) ^ 0x01010101u)

// A NaN on either side is the result.
BINARY(minimum) { return a < b || a != a ? a : b; }
BINARY(maximum) { return a > b || a != a ? a : b; }
UNARY(relu) { return x < 0 ? 0 : x; }

#ifdef UNSIGNED_T

BINARY(add) { return (UNSIGNED_T)a + (UNSIGNED_T)b; }
BINARY(subtract) { return (UNSIGNED_T)a - (UNSIGNED_T)b; }
BINARY(multiply) { return (UNSIGNED_T)a * (UNSIGNED_T)b; }
UNARY(negative) { return formula_subtract(0, x); }
UNARY(abs) { return x < 0 ? formula_negative(x, p) : x; }

// The divisor is made safe first, since a compiler may divide before it selects.
BINARY(divide) {
    const bool minus_one = b < 0 && b == (T)-1;
    const T quotient = a / (b == 0 || minus_one ? 1 : b);
    return b == 0 ? 0 : minus_one ? formula_subtract(0, a) : quotient;
}

#else

BINARY(add) { return a + b; }
BINARY(subtract) { return a - b; }
BINARY(multiply) { return a * b; }
BINARY(divide) { return a / b; }
BINARY(power) { return pow(a, b); }

UNARY(negative) { return -x; }
UNARY(abs) { return fabs(x); }
UNARY(leaky_relu) { return x < 0.0f ? x * p.x : x; }
UNARY(elu) { return x < 0.0f ? expm1(x) * p.x : x; }
UNARY(sigmoid) { return 1.0f / (1.0f + exp(-x)); }
UNARY(silu) { return x * formula_sigmoid(x, p); }
UNARY(erf) { return erf(x); }
UNARY(gelu) { return x * 0.5f * (1.0f + erf(x * 0.70710678f)); }
UNARY(softplus) { return formula_relu(x, p) + log1p(exp(-fabs(x))); }
UNARY(exp) { return exp(x); }
UNARY(log) { return log(x); }
UNARY(sqrt) { return sqrt(x); }
UNARY(floor) { return floor(x); }
UNARY(ceil) { return ceil(x); }
UNARY(round) { return rint(x); }

// PoCL's tanh never quite reaches 1.
UNARY(tanh) { return fabs(x) > 10.0f ? copysign(1.0f, x) : tanh(x); }

UNARY(clip) {
    const float raised = x < p.x ? p.x : x;
    return raised > p.y ? p.y : raised;
}

UNARY(hard_sigmoid) { return formula_clip(x * p.x + p.y, (float2)(0.0f, 1.0f)); }
UNARY(hard_swish) { return x * formula_hard_sigmoid(x, (float2)(0x1.555556p-3f, 0.5f)); }

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
UNARY(gelu_tanh) { return x * formula_sigmoid(x * (1.5957691f + x * x * 0.071354816f), p); }

#endif

#undef UNARY
#undef BINARY

#endif
