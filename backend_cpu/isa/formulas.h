// Each elementwise formula, once, under the name of its kind.
#pragma once

#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA::formula {

template <class T>
inline constexpr bool is_f32 = std::is_same_v<T, float>;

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
    if constexpr (is_f32<T>) {
        return a * b;
    } else {
        // xsimd multiplies some widths lane by lane in signed arithmetic, which must not overflow.
        using Wide = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
        return lane_by_lane(a, b, [](T x, T y) { return Wide(x) * Wide(y); });
    }
}

template <class T>
TANDEM_INLINE Vector<T> divide(Vector<T> a, Vector<T> b) {
    if constexpr (is_f32<T>) {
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

/// xsimd's `pow` loses accuracy with the size of the result.
TANDEM_INLINE Floats power(Floats a, Floats b) {
    return lane_by_lane(a, b, [](float x, float y) { return __builtin_powf(x, y); });
}

template <class T>
TANDEM_INLINE Vector<T> minimum(Vector<T> a, Vector<T> b) {
    if constexpr (is_f32<T>) {
        return xsimd::select(xsimd::isnan(b), b, at_most(a, b));
    } else {
        return xsimd::min(a, b);
    }
}

template <class T>
TANDEM_INLINE Vector<T> maximum(Vector<T> a, Vector<T> b) {
    if constexpr (is_f32<T>) {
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

struct Parameters {
    float alpha = 0;
    float beta = 0;
};

template <class T>
TANDEM_INLINE Vector<T> negative(Vector<T> x, Parameters) {
    return is_f32<T> ? x ^ Vector<T>(T(-0.0F)) : Vector<T>(T(0)) - x;
}

template <class T>
TANDEM_INLINE Vector<T> abs(Vector<T> x, Parameters) {
    if constexpr (is_f32<T>) {
        return xsimd::abs(x);
    } else {
        return std::is_signed_v<T> ? maximum(x, negative(x, {})) : x;
    }
}

template <class T>
TANDEM_INLINE Vector<T> relu(Vector<T> x, Parameters) {
    if constexpr (is_f32<T>) {
        return at_least(x, 0.0F);
    } else {
        return maximum(x, Vector<T>(T(0)));
    }
}

template <class V>
TANDEM_INLINE V bitwise_not(V x, Parameters) {
    return ~x;
}

TANDEM_INLINE Floats leaky_relu(Floats x, Parameters p) {
    return xsimd::select(x < Floats(0.0F), x * p.alpha, x);
}

TANDEM_INLINE Floats clip(Floats x, Parameters p) { return at_most(at_least(x, p.alpha), p.beta); }

TANDEM_INLINE Floats exp(Floats x, Parameters) { return xsimd::exp(x); }

TANDEM_INLINE Floats elu(Floats x, Parameters p) {
    return xsimd::select(x < Floats(0.0F), xsimd::expm1(x) * p.alpha, x);
}

TANDEM_INLINE Floats sigmoid(Floats x, Parameters) { return 1.0F / (1.0F + exp(-x, {})); }

TANDEM_INLINE Floats hard_sigmoid(Floats x, Parameters p) {
    return clip(x * p.alpha + p.beta, {0, 1});
}

TANDEM_INLINE Floats hard_swish(Floats x, Parameters) {
    return x * hard_sigmoid(x, {1.0F / 6, 0.5F});
}

TANDEM_INLINE Floats silu(Floats x, Parameters) { return x * sigmoid(x, {}); }

TANDEM_INLINE Floats tanh(Floats x, Parameters) { return xsimd::tanh(x); }

TANDEM_INLINE Floats erf(Floats x, Parameters) { return xsimd::erf(x); }

TANDEM_INLINE Floats gelu(Floats x, Parameters) {
    return x * 0.5F * (1.0F + erf(x * 0.70710678F, {}));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
TANDEM_INLINE Floats gelu_tanh(Floats x, Parameters) {
    return x * sigmoid(x * (1.5957691F + x * x * 0.071354816F), {});
}

TANDEM_INLINE Floats softplus(Floats x, Parameters) {
    return relu(x, {}) + xsimd::log1p(exp(-xsimd::abs(x), {}));
}

TANDEM_INLINE Floats log(Floats x, Parameters) { return xsimd::log(x); }
TANDEM_INLINE Floats sqrt(Floats x, Parameters) { return xsimd::sqrt(x); }
TANDEM_INLINE Floats floor(Floats x, Parameters) { return xsimd::floor(x); }
TANDEM_INLINE Floats ceil(Floats x, Parameters) { return xsimd::ceil(x); }
TANDEM_INLINE Floats round(Floats x, Parameters) { return xsimd::nearbyint(x); }

}  // namespace tandem::cpu::TANDEM_ISA::formula
