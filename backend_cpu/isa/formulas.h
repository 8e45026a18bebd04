// Each elementwise formula, once, under the name of its kind.
#pragma once

#include "isa/exponential.h"

namespace tandem::cpu::TANDEM_ISA::formula {

template <class T>
inline constexpr bool is_real = std::is_floating_point_v<T>;

/// For what no instruction set has in vector form.
template <class T, class Function>
TANDEM_INLINE Vector<T> lane_by_lane(Vector<T> a, Vector<T> b, Function function) {
    T left[lanes_of<T>];
    T right[lanes_of<T>];
    store(left, a);
    store(right, b);
    for (int i = 0; i < lanes_of<T>; ++i) {
        left[i] = static_cast<T>(function(left[i], right[i]));
    }
    return load(left);
}

// Binary formulas. Integers wrap.

template <class V>
TANDEM_INLINE V add(V a, V b) {
    return a + b;
}

template <class V>
TANDEM_INLINE V subtract(V a, V b) {
    return a - b;
}

template <class T>
TANDEM_INLINE Vector<T> multiply(Vector<T> a, Vector<T> b) {
    if constexpr (is_real<T>) {
        return a * b;
    } else {
        // xsimd multiplies some widths lane by lane in signed arithmetic, which must not overflow.
        using Wide = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
        return lane_by_lane(a, b, [](T x, T y) { return Wide(x) * Wide(y); });
    }
}

template <class T>
TANDEM_INLINE Vector<T> divide(Vector<T> a, Vector<T> b) {
    if constexpr (is_real<T>) {
        return a / b;
    } else {
        return lane_by_lane(a, b, [](T x, T y) -> T {
            if (std::is_signed_v<T> && y == T(-1)) {
                return T(0 - std::uint64_t(x));
            }
            return y == 0 ? T(0) : T(x / y);
        });
    }
}

template <class T>
TANDEM_INLINE Vector<T> fmod(Vector<T> a, Vector<T> b) {
    return lane_by_lane(a, b, [](T x, T y) {
        if constexpr (is_real<T>) {
            return __builtin_fmod(x, y);
        } else {
            return y == 0 || (std::is_signed_v<T> && y == T(-1)) ? 0 : x % y;
        }
    });
}

/// A negative power rounds towards zero.
template <class T>
TANDEM_INLINE T integer_power(T base, T exponent) {
    if constexpr (std::is_signed_v<T>) {
        if (exponent < 0 && base != 1 && base != -1) {
            return 0;
        }
    }
    std::uint64_t result = 1;
    for (std::uint64_t factor = base, bits = exponent; bits != 0; bits >>= 1, factor *= factor) {
        result *= (bits & 1) != 0 ? factor : 1;
    }
    return static_cast<T>(result);
}

/// xsimd's `pow` loses accuracy with the size of the result.
template <class T>
TANDEM_INLINE Vector<T> power(Vector<T> a, Vector<T> b) {
    return lane_by_lane(a, b, [](T x, T y) {
        if constexpr (std::is_same_v<T, float>) {
            return __builtin_powf(x, y);
        } else if constexpr (is_real<T>) {
            return __builtin_pow(x, y);
        } else {
            return integer_power(x, y);
        }
    });
}

template <class T>
TANDEM_INLINE Vector<T> prelu(Vector<T> x, Vector<T> slope) {
    return xsimd::select(x < Vector<T>(T(0)), x * slope, x);
}

// A count outside the type's width shifts every bit out.
template <class T>
TANDEM_INLINE Vector<T> left_shift(Vector<T> a, Vector<T> b) {
    return lane_by_lane(a, b, [](T x, T y) {
        return std::uint64_t(y) < 8 * sizeof(T) ? std::uint64_t(x) << y : 0;
    });
}

template <class T>
TANDEM_INLINE Vector<T> right_shift(Vector<T> a, Vector<T> b) {
    return lane_by_lane(a, b, [](T x, T y) {
        return std::uint64_t(y) < 8 * sizeof(T) ? x >> y : x >> (8 * sizeof(T) - 1) >> 1;
    });
}

template <class T>
TANDEM_INLINE Vector<T> minimum(Vector<T> a, Vector<T> b) {
    if constexpr (is_real<T>) {
        return xsimd::select(xsimd::isnan(b), b, at_most(a, b));
    } else {
        return xsimd::min(a, b);
    }
}

template <class T>
TANDEM_INLINE Vector<T> maximum(Vector<T> a, Vector<T> b) {
    if constexpr (is_real<T>) {
        return xsimd::select(xsimd::isnan(b), b, at_least(a, b));
    } else {
        return xsimd::max(a, b);
    }
}

template <class V>
TANDEM_INLINE V bitwise_and(V a, V b) {
    return a & b;
}

template <class V>
TANDEM_INLINE V bitwise_or(V a, V b) {
    return a | b;
}

template <class V>
TANDEM_INLINE V bitwise_xor(V a, V b) {
    return a ^ b;
}

// Comparisons narrow to bytes, which compilers vectorise and xsimd does not. So these are scalar.

template <class T>
TANDEM_INLINE bool equal(T a, T b) {
    return a == b;
}

template <class T>
TANDEM_INLINE bool not_equal(T a, T b) {
    return a != b;
}

template <class T>
TANDEM_INLINE bool less(T a, T b) {
    return a < b;
}

template <class T>
TANDEM_INLINE bool less_equal(T a, T b) {
    return a <= b;
}

// Unary formulas.

struct FormulaParameters {
    float alpha = 0;
    float beta = 0;
};

template <class T>
TANDEM_INLINE Vector<T> negative(Vector<T> x, FormulaParameters) {
    return is_real<T> ? x ^ Vector<T>(T(-0.0F)) : Vector<T>(T(0)) - x;
}

template <class T>
TANDEM_INLINE Vector<T> abs(Vector<T> x, FormulaParameters) {
    if constexpr (is_real<T>) {
        return xsimd::abs(x);
    } else {
        return std::is_signed_v<T> ? maximum(x, negative(x, {})) : x;
    }
}

template <class T>
TANDEM_INLINE Vector<T> sign(Vector<T> x, FormulaParameters) {
    return lane_by_lane(x, x, [](T v, T) { return v > 0 ? T(1) : v < T(0) ? T(-1) : v; });
}

template <class T>
TANDEM_INLINE Vector<T> relu(Vector<T> x, FormulaParameters) {
    if constexpr (is_real<T>) {
        return at_least(x, T(0));
    } else {
        return maximum(x, Vector<T>(T(0)));
    }
}

template <class V>
TANDEM_INLINE V bitwise_not(V x, FormulaParameters) {
    return ~x;
}

// These are for u8 and f32.

template <class T>
TANDEM_INLINE Vector<T> saturating_add(Vector<T> a, Vector<T> b) {
    return a + (is_real<T> ? b : minimum(b, Vector<T>(T(255)) - a));
}

template <class T>
TANDEM_INLINE Vector<T> saturating_subtract(Vector<T> a, Vector<T> b) {
    return (is_real<T> ? a : maximum(a, b)) - b;
}

template <class T>
TANDEM_INLINE Vector<T> distance(Vector<T> a, Vector<T> b) {
    return is_real<T> ? abs(a - b, {}) : maximum(a, b) - minimum(a, b);
}

/// One value where x is above a level, and another elsewhere.
template <class T>
TANDEM_INLINE Vector<T> if_above(Vector<T> x, float level, Vector<T> above, Vector<T> elsewhere) {
    if constexpr (is_real<T>) {
        return xsimd::select(x > Vector<T>(level), above, elsewhere);
    } else {
        const Vector<T> whole(static_cast<T>(level < 0 ? 0 : level < 255 ? level : 255));
        const Vector<T> excess = saturating_subtract(x, whole) | Vector<T>(level < 0 ? 1 : 0);
        const Vector<T> mask = Vector<T>(T(0)) - minimum(excess, Vector<T>(T(1)));
        return (above & mask) | (elsewhere & ~mask);
    }
}

#define TANDEM_THRESHOLD(name, above, elsewhere)                             \
    template <class T>                                                       \
    TANDEM_INLINE Vector<T> name(Vector<T> x, FormulaParameters p) {         \
        return if_above(x, p.alpha, Vector<T>(above), Vector<T>(elsewhere)); \
    }
TANDEM_THRESHOLD(value_above, T(p.beta), T(0))
TANDEM_THRESHOLD(value_not_above, T(0), T(p.beta))
TANDEM_THRESHOLD(keep_above, x, T(0))
TANDEM_THRESHOLD(keep_not_above, T(0), x)
#undef TANDEM_THRESHOLD

// The rest are for floats and doubles.
#define TANDEM_FORMULA(name) \
    template <class T>       \
    TANDEM_INLINE Vector<T> name(Vector<T> x, [[maybe_unused]] FormulaParameters p)

// The C library's function, in double precision.
#define TANDEM_FROM_LIBM(name)                                                 \
    TANDEM_FORMULA(name) {                                                     \
        return lane_by_lane(x, x, [](T v, T) { return __builtin_##name(v); }); \
    }

// The same for doubles, and xsimd's for floats.
#define TANDEM_FROM_XSIMD(name)                                                    \
    TANDEM_FORMULA(name) {                                                         \
        if constexpr (std::is_same_v<T, float>) {                                  \
            return xsimd::name(x);                                                 \
        } else {                                                                   \
            return lane_by_lane(x, x, [](T v, T) { return __builtin_##name(v); }); \
        }                                                                          \
    }

TANDEM_FROM_XSIMD(log)
TANDEM_FROM_XSIMD(asin)
TANDEM_FROM_XSIMD(acos)
TANDEM_FROM_XSIMD(atan)
TANDEM_FROM_XSIMD(floor)
TANDEM_FROM_XSIMD(ceil)
TANDEM_FROM_XSIMD(nearbyint)
TANDEM_FROM_LIBM(tan)
TANDEM_FROM_LIBM(sinh)
TANDEM_FROM_LIBM(cosh)
TANDEM_FROM_LIBM(asinh)
TANDEM_FROM_LIBM(acosh)
TANDEM_FROM_LIBM(atanh)

// The same, with exponential.h's for floats.
#define TANDEM_SHORT_FORM(name)                                                    \
    TANDEM_FORMULA(name) {                                                         \
        if constexpr (std::is_same_v<T, float>) {                                  \
            return short_##name(x);                                                \
        } else {                                                                   \
            return lane_by_lane(x, x, [](T v, T) { return __builtin_##name(v); }); \
        }                                                                          \
    }
TANDEM_SHORT_FORM(tanh)
TANDEM_SHORT_FORM(erf)
#undef TANDEM_SHORT_FORM

/// Each lane's result depends on that lane alone, whichever way its neighbours go.
template <bool cosine, class T>
TANDEM_INLINE Vector<T> sine(Vector<T> x) {
    const auto from_libm = [&] {
        return lane_by_lane(x, x,
                            [](T v, T) { return cosine ? __builtin_cos(v) : __builtin_sin(v); });
    };
#if !defined(TANDEM_ISA_SSE2)
    if constexpr (std::is_same_v<T, float>) {
        const auto near = xsimd::abs(x) < Floats(greatest_angle);
        const Floats y = sine_in_range<cosine>(x);
        return xsimd::all(near) ? y : xsimd::select(near, y, from_libm());
    }
#endif
    return from_libm();
}

TANDEM_FORMULA(sin) { return sine<false>(x); }
TANDEM_FORMULA(cos) { return sine<true>(x); }

/// xsimd's stops short of both ends of the floats' range, which a square reaches.
TANDEM_FORMULA(exp) {
    if constexpr (std::is_same_v<T, float>) {
        const auto far = xsimd::abs(x) > Floats(87.0F);
        const Floats y = xsimd::exp(xsimd::select(far, x * 0.5F, x));
        return y * xsimd::select(far, y, Floats(1.0F));
    } else {
        return lane_by_lane(x, x, [](T v, T) { return __builtin_exp(v); });
    }
}

TANDEM_FORMULA(expm1) {
    if constexpr (std::is_same_v<T, float>) {
        const auto far = x > Floats(87.0F);
        const Floats y = xsimd::expm1(xsimd::select(far, x * 0.5F, x));
        return xsimd::select(x == Floats(0.0F), x, y * xsimd::select(far, y, Floats(1.0F)));
    } else {
        return lane_by_lane(x, x, [](T v, T) { return __builtin_expm1(v); });
    }
}

TANDEM_FORMULA(log1p) {
    if constexpr (std::is_same_v<T, float>) {
        return xsimd::select(xsimd::abs(x) < Floats(0x1p-25F), x, xsimd::log1p(x));
    } else {
        return lane_by_lane(x, x, [](T v, T) { return __builtin_log1p(v); });
    }
}

TANDEM_INLINE Vector<double> quick_exp(Vector<double> x) { return exp(x, {}); }
TANDEM_INLINE Vector<double> normal_distribution(Vector<double> x) {
    return 0.5 * (1.0 + erf(x * 0.70710678118654752, {}));
}

TANDEM_FORMULA(sqrt) {
#if defined(TANDEM_ISA_NEON)
    if constexpr (std::is_same_v<T, float>) {
        return vsqrtq_f32(x);  // xsimd's is an estimate, and makes NaN of infinity.
    }
#endif
    return xsimd::sqrt(x);
}
TANDEM_FORMULA(round) { return nearbyint(x, p); }
TANDEM_FORMULA(leaky_relu) { return xsimd::select(x < Vector<T>(T(0)), x * T(p.alpha), x); }
TANDEM_FORMULA(clip) { return at_most(at_least(x, T(p.alpha)), T(p.beta)); }
TANDEM_FORMULA(elu) { return xsimd::select(x < Vector<T>(T(0)), expm1(x, p) * T(p.alpha), x); }
TANDEM_FORMULA(sigmoid) { return T(1) / (T(1) + quick_exp(-x)); }
TANDEM_FORMULA(hard_sigmoid) { return clip(x * T(p.alpha) + T(p.beta), {0, 1}); }
TANDEM_FORMULA(hard_swish) { return x * clip(x * (T(1) / 6) + T(0.5), {0, 1}); }
TANDEM_FORMULA(silu) { return x / (T(1) + quick_exp(-x)); }
TANDEM_FORMULA(softplus) { return relu(x, p) + log1p(exp(-xsimd::abs(x), p), p); }
TANDEM_FORMULA(gelu) { return x * normal_distribution(x); }

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u. It is 0 where tanh(u)
/// rounds to -1.
TANDEM_FORMULA(gelu_tanh) {
    const Vector<T> saturated(sizeof(T) == 4 ? T(-18.022) : T(-38.124));
    const Vector<T> twice = x * (T(1.5957691216057308) + x * x * T(0.071354816272600250));
    return x * xsimd::select(twice < saturated, Vector<T>(T(0)), sigmoid(twice, p));
}

#undef TANDEM_FROM_XSIMD
#undef TANDEM_FROM_LIBM
#undef TANDEM_FORMULA

}  // namespace tandem::cpu::TANDEM_ISA::formula
