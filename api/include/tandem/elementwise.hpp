// Elementwise operators. Inputs broadcast as in NumPy, and must have one type. Integers wrap.
#pragma once

#include <tandem/tensor.hpp>

namespace tandem {

/// An input that is a tensor or a number. At least one of an operator's inputs must be a tensor.
class Operand {
public:
    Operand(Tensor tensor) : value_(std::move(tensor)) {}
    Operand(Scalar value) : value_(value) {}
    template <Element T>
    Operand(T value) : value_(Scalar(value)) {}

private:
    friend Internals;
    std::variant<Tensor, Scalar> value_;
};

// Arithmetic, on floats and integers.
TANDEM_API Tensor add(const Operand& a, const Operand& b);
TANDEM_API Tensor subtract(const Operand& a, const Operand& b);
TANDEM_API Tensor multiply(const Operand& a, const Operand& b);
/// Integer division rounds towards zero, and division by zero gives 0.
TANDEM_API Tensor divide(const Operand& a, const Operand& b);
/// What is left after a division, with the sign of a. By zero, integers give 0.
TANDEM_API Tensor fmod(const Operand& a, const Operand& b);
/// The same with the sign of b, as in Python.
TANDEM_API Tensor remainder(const Operand& a, const Operand& b);
/// `leaky_relu` with slopes that broadcast: a times b where a is negative, and a elsewhere.
TANDEM_API Tensor prelu(const Operand& a, const Operand& b);
/// An integer's negative power rounds towards zero.
TANDEM_API Tensor power(const Operand& base, const Operand& exponent);
/// A NaN on either side is the result.
TANDEM_API Tensor minimum(const Operand& a, const Operand& b);
TANDEM_API Tensor maximum(const Operand& a, const Operand& b);
TANDEM_API Tensor negative(const Tensor& x);
TANDEM_API Tensor abs(const Tensor& x);
TANDEM_API Tensor sign(const Tensor& x);
/// min(max(x, lowest), highest), which keeps a NaN.
TANDEM_API Tensor clip(const Tensor& x, Scalar lowest, Scalar highest);
TANDEM_API Tensor relu(const Tensor& x);

// Bitwise operators on integers, which are the logical ones on bool.
TANDEM_API Tensor bitwise_and(const Operand& a, const Operand& b);
TANDEM_API Tensor bitwise_or(const Operand& a, const Operand& b);
TANDEM_API Tensor bitwise_xor(const Operand& a, const Operand& b);
TANDEM_API Tensor bitwise_not(const Tensor& x);
/// A count that is negative, or not below the type's width, shifts every bit out.
TANDEM_API Tensor left_shift(const Operand& a, const Operand& count);
TANDEM_API Tensor right_shift(const Operand& a, const Operand& count);

// Comparisons, which give bool.
TANDEM_API Tensor equal(const Operand& a, const Operand& b);
TANDEM_API Tensor not_equal(const Operand& a, const Operand& b);
TANDEM_API Tensor less(const Operand& a, const Operand& b);
TANDEM_API Tensor less_equal(const Operand& a, const Operand& b);
TANDEM_API Tensor greater(const Operand& a, const Operand& b);
TANDEM_API Tensor greater_equal(const Operand& a, const Operand& b);

/// `a` where the bool condition holds, and `b` elsewhere.
TANDEM_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// A float becomes an integer by rounding towards zero and saturating, and NaN gives 0.
TANDEM_API Tensor cast(const Tensor& x, DType dtype);

// Functions on floats.

TANDEM_API Tensor exp(const Tensor& x);
TANDEM_API Tensor log(const Tensor& x);
/// exp(x) - 1 and log(1 + x), which are accurate near 0.
TANDEM_API Tensor expm1(const Tensor& x);
TANDEM_API Tensor log1p(const Tensor& x);
TANDEM_API Tensor sqrt(const Tensor& x);
TANDEM_API Tensor erf(const Tensor& x);
TANDEM_API Tensor sin(const Tensor& x);
TANDEM_API Tensor cos(const Tensor& x);
TANDEM_API Tensor tan(const Tensor& x);
TANDEM_API Tensor asin(const Tensor& x);
TANDEM_API Tensor acos(const Tensor& x);
TANDEM_API Tensor atan(const Tensor& x);
TANDEM_API Tensor sinh(const Tensor& x);
TANDEM_API Tensor cosh(const Tensor& x);
TANDEM_API Tensor asinh(const Tensor& x);
TANDEM_API Tensor acosh(const Tensor& x);
TANDEM_API Tensor atanh(const Tensor& x);
TANDEM_API Tensor floor(const Tensor& x);
TANDEM_API Tensor ceil(const Tensor& x);
/// Ties go to the even neighbour.
TANDEM_API Tensor round(const Tensor& x);

// Activations on floats, as ONNX defines them.
TANDEM_API Tensor leaky_relu(const Tensor& x, float alpha = 0.01F);
TANDEM_API Tensor elu(const Tensor& x, float alpha = 1);
TANDEM_API Tensor sigmoid(const Tensor& x);
TANDEM_API Tensor hard_sigmoid(const Tensor& x, float alpha = 0.2F, float beta = 0.5F);
TANDEM_API Tensor hard_swish(const Tensor& x);
/// x * sigmoid(x)
TANDEM_API Tensor silu(const Tensor& x);
TANDEM_API Tensor tanh(const Tensor& x);
TANDEM_API Tensor gelu(const Tensor& x);
/// GELU's approximation through tanh.
TANDEM_API Tensor gelu_tanh(const Tensor& x);
TANDEM_API Tensor softplus(const Tensor& x);

namespace detail {
/// At least one side of an operator sign is a Tensor, so other types' operators are left alone.
template <class A, class B>
concept Operands = (std::is_same_v<A, Tensor> || std::is_same_v<B, Tensor>) &&
                   std::is_convertible_v<A, Operand> && std::is_convertible_v<B, Operand>;
}  // namespace detail

#define TANDEM_OPERATOR(sign, function)            \
    template <class A, class B>                    \
        requires detail::Operands<A, B>            \
    Tensor operator sign(const A& a, const B& b) { \
        return function(a, b);                     \
    }
TANDEM_OPERATOR(+, add)
TANDEM_OPERATOR(-, subtract)
TANDEM_OPERATOR(*, multiply)
TANDEM_OPERATOR(/, divide)
TANDEM_OPERATOR(&, bitwise_and)
TANDEM_OPERATOR(|, bitwise_or)
TANDEM_OPERATOR(^, bitwise_xor)
#undef TANDEM_OPERATOR

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

}  // namespace tandem
