// Short forms of the functions that activations and softmax spend their time in. The polynomials
// are minimax fits.
#pragma once

#include "isa/simd.h"

namespace tandem::cpu::TANDEM_ISA::formula {

/// Its exponential is 0, and that of `greatest_exponent` is infinity.
inline constexpr float least_exponent = -88.0F;
inline constexpr float greatest_exponent = 88.5F;

/// The coefficients start with the constant.
template <class... Rest>
TANDEM_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return Floats(first);
    } else {
        return multiply_add(polynomial(x, rest...), x, first);
    }
}

/// exp(x) between those two, within 3 ULP for results from the least normal number to 2.4e38.
TANDEM_INLINE Floats exp_in_range(Floats x) {
    // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
    constexpr float rounder = 0x1.8p23F + 127;
    const Floats rounded = multiply_add(x, 1.44269504F, rounder);
    const Floats n = rounded - rounder;
    const Floats r = multiply_add(n, 2.12194440e-4F, multiply_add(n, -0.693359375F, x));
    const auto bits = __builtin_bit_cast(Vector<int>, rounded) << 23;
    return __builtin_bit_cast(Floats, bits) * polynomial(r, 1.0F, 0.999999702F, 0.499991477F,
                                                         0.166676372F, 0.0418981202F,
                                                         0.00829028897F);
}

TANDEM_INLINE Floats quick_exp(Floats x) {
    return exp_in_range(at_most(at_least(x, least_exponent), greatest_exponent));
}

/// The size of one and the sign of another.
TANDEM_INLINE Floats with_sign(Floats size, Floats x) { return size | (x & Floats(-0.0F)); }

TANDEM_INLINE Floats short_tanh(Floats x) {
    const Floats size = at_most(xsimd::abs(x), 10.0F);
    const Floats square = size * size;
    const Floats near =
        multiply_add(size * square,
                     polynomial(square, -0.333332989F, 0.133324114F, -0.0538841046F, 0.0214994036F,
                                -0.00796521626F, 0.00231546733F, -0.0003625233F),
                     size);
    const Floats far = 1.0F - 2.0F / (exp_in_range(size + size) + 1.0F);
    return with_sign(xsimd::select(size > Floats(1.0F), far, near), x);
}

TANDEM_INLINE Floats short_erf(Floats x) {
    const Floats size = at_most(xsimd::abs(x), 4.0F);
    const Floats near =
        multiply_add(size,
                     polynomial(size * size, 0.128379166F, -0.376126271F, 0.112836002F,
                                -0.0268544447F, 0.00518953541F, -0.000802084159F, 7.88911977e-05F),
                     size);
    const Floats log_of_tail =
        polynomial(size - 1.0F, -1.84960553F, -2.63896555F, -0.843135361F, -0.0414245811F,
                   0.00974940336F, -0.00171366275F, 0.000154241718F);
    return with_sign(xsimd::select(size > Floats(1.0F), 1.0F - exp_in_range(log_of_tail), near), x);
}

/// `sine_in_range` takes arguments up to this size.
inline constexpr float greatest_angle = 1e5F;

/// sin(x), or cos(x), within 2 ULP. It needs fused multiply-adds.
template <bool cosine>
TANDEM_INLINE Floats sine_in_range(Floats x) {
    // Adding this rounds to a whole number of half turns, and leaves its parity in the low bit.
    constexpr float rounder = 0x1.8p23F;
    const Floats rounded = multiply_add(x, 0.318309886F, cosine ? 0.5F : 0.0F) + rounder;
    const Floats quarters = multiply_add(rounded - rounder, 2.0F, cosine ? -1.0F : 0.0F);
    Floats r = multiply_add(quarters, -0x1.921fb6p+0F, x);
    r = multiply_add(quarters, 0x1.ee59dap-50F, multiply_add(quarters, 0x1.777a5cp-25F, r));
    const Floats square = r * r;
    const Floats rest = polynomial(square, -0.166666666F, 0.00833333082F, -0.000198408315F,
                                   2.75235197e-6F, -2.3856245e-8F);
    const auto sign = __builtin_bit_cast(Vector<int>, rounded) << 31;
    const Floats y = multiply_add(r * square, rest, r) ^ __builtin_bit_cast(Floats, sign);
    return cosine ? y : xsimd::select(x == Floats(0.0F), x, y);
}

/// The chance that a standard normal value is below x, within 4e-7. It is 0 or 1 where erf
/// rounds to -1 or 1.
TANDEM_INLINE Floats normal_distribution(Floats x) {
    const Floats size = xsimd::abs(x);
    const Floats log_of_tail =
        polynomial(size, -0.693147181F, -0.797901253F, -0.318150199F, -0.0368293747F,
                   0.00548794866F, -0.000502390495F, 1.98167741e-5F);
    const Floats tail = xsimd::select(size < Floats(5.5F), exp_in_range(log_of_tail), Floats(0.0F));
    return xsimd::select(x < Floats(0.0F), tail, 1.0F - tail);
}

}  // namespace tandem::cpu::TANDEM_ISA::formula
