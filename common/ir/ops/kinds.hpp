// The members of each family of operators. The CPU's isa/ files include this, so it holds no code.
#pragma once

// X(name, domain). The name is the enumerator, the public function and each backend's formula.
#define TANDEM_PLAIN_UNARY_KINDS(X) \
    X(negative, numbers)            \
    X(abs, numbers)                 \
    X(sign, numbers)                \
    X(relu, numbers)                \
    X(bitwise_not, bits)            \
    X(sigmoid, floats)              \
    X(hard_swish, floats)           \
    X(silu, floats)                 \
    X(tanh, floats)                 \
    X(gelu, floats)                 \
    X(gelu_tanh, floats)            \
    X(softplus, floats)             \
    X(exp, floats)                  \
    X(expm1, floats)                \
    X(log, floats)                  \
    X(log1p, floats)                \
    X(sqrt, floats)                 \
    X(erf, floats)                  \
    X(floor, floats)                \
    X(ceil, floats)                 \
    X(round, floats)                \
    X(sin, floats)                  \
    X(cos, floats)                  \
    X(tan, floats)                  \
    X(asin, floats)                 \
    X(acos, floats)                 \
    X(atan, floats)                 \
    X(sinh, floats)                 \
    X(cosh, floats)                 \
    X(asinh, floats)                \
    X(acosh, floats)                \
    X(atanh, floats)

// With those that take parameters.
#define TANDEM_UNARY_KINDS(X)   \
    TANDEM_PLAIN_UNARY_KINDS(X) \
    X(leaky_relu, floats) X(clip, floats) X(elu, floats) X(hard_sigmoid, floats)

#define TANDEM_BINARY_KINDS(X) \
    X(add, numbers)            \
    X(subtract, numbers)       \
    X(multiply, numbers)       \
    X(divide, numbers)         \
    X(fmod, numbers)           \
    X(power, numbers)          \
    X(prelu, floats)           \
    X(minimum, numbers)        \
    X(maximum, numbers)        \
    X(bitwise_and, bits)       \
    X(bitwise_or, bits)        \
    X(bitwise_xor, bits)       \
    X(left_shift, integers)    \
    X(right_shift, integers)   \
    X(equal, compared)         \
    X(not_equal, compared)     \
    X(less, compared)          \
    X(less_equal, compared)

// These are behind functions of tandem::image. The unary ones compare x with alpha, and give beta,
// x or 0.
#define TANDEM_PIXEL_UNARY_KINDS(X) \
    X(value_above, pixels)          \
    X(value_not_above, pixels) X(keep_above, pixels) X(keep_not_above, pixels)

#define TANDEM_PIXEL_BINARY_KINDS(X) \
    X(saturating_add, pixels) X(saturating_subtract, pixels) X(distance, pixels)

#define TANDEM_REDUCE_KINDS(X) \
    X(sum, numbers)            \
    X(mean, floats)            \
    X(prod, numbers)           \
    X(min, numbers)            \
    X(max, numbers)

namespace tandem {

/// The element types that an operator takes.
enum class Domain {
    floats,
    integers,
    numbers,   ///< Floats and integers.
    bits,      ///< Integers and bool.
    compared,  ///< Any of those. The result is bool.
    pixels,    ///< u8 and f32.
};

#define TANDEM_ENUMERATOR(name, domain) name,
enum class UnaryKind {
    TANDEM_UNARY_KINDS(TANDEM_ENUMERATOR) TANDEM_PIXEL_UNARY_KINDS(TANDEM_ENUMERATOR)
};
enum class BinaryKind {
    TANDEM_BINARY_KINDS(TANDEM_ENUMERATOR) TANDEM_PIXEL_BINARY_KINDS(TANDEM_ENUMERATOR)
};
enum class ReduceKind { TANDEM_REDUCE_KINDS(TANDEM_ENUMERATOR) };
#undef TANDEM_ENUMERATOR

enum class PoolKind { max, average };

/// `gru_linear_first` applies its reset gate after the last product, as PyTorch's GRU does.
enum class CellKind { rnn, gru, gru_linear_first, lstm };

/// Sigmoid, tanh, relu or hard sigmoid.
struct CellActivation {
    UnaryKind kind;
    float alpha;
    float beta;
};

/// What a recurrent cell does with its sums.
struct CellForm {
    CellKind kind;
    CellActivation activations[3];  ///< For the gates, the candidate, and an LSTM's output.
    float clip;                     ///< The bound on the first two's arguments.
    bool has_peepholes;
    bool is_coupled;  ///< An LSTM's forget gate is 1 minus its input gate.
};

}  // namespace tandem
