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
