// The elementwise operators, and Tensor's signs for them.
#include "operator.hpp"

namespace tandem::python {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Operand&, const Operand&);

struct UnaryEntry {
    const char* name;
    Unary function;
    const char* doc;
    const char* sign = nullptr;
};

constexpr UnaryEntry unary_entries[] = {
    {"negative", negative, "-x", "__neg__"},
    {"abs", abs, "The magnitude.", "__abs__"},
    {"sign", sign, "-1, 0 or 1."},
    {"bitwise_not", bitwise_not, "~x, which on bool is logical.", "__invert__"},
    {"exp", exp, "e to the power of x."},
    {"log", log, "The natural logarithm."},
    {"expm1", expm1, "exp(x) - 1, which is accurate near 0."},
    {"log1p", log1p, "log(1 + x), which is accurate near 0."},
    {"sqrt", sqrt, "The square root."},
    {"erf", erf, "The error function."},
    {"sin", sin, "The sine."},
    {"cos", cos, "The cosine."},
    {"tan", tan, "The tangent."},
    {"asin", asin, "The inverse sine."},
    {"acos", acos, "The inverse cosine."},
    {"atan", atan, "The inverse tangent."},
    {"sinh", sinh, "The hyperbolic sine."},
    {"cosh", cosh, "The hyperbolic cosine."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"asinh", asinh, "The inverse hyperbolic sine."},
    {"acosh", acosh, "The inverse hyperbolic cosine."},
    {"atanh", atanh, "The inverse hyperbolic tangent."},
    {"floor", floor, "Rounds down."},
    {"ceil", ceil, "Rounds up."},
    {"round", round, "Rounds, with ties to the even neighbour."},
    {"relu", relu, "max(x, 0)"},
    {"sigmoid", sigmoid, "1 / (1 + exp(-x))"},
    {"hard_swish", hard_swish, "x * clip(x / 6 + 0.5, 0, 1)"},
    {"silu", silu, "x * sigmoid(x)"},
    {"gelu", gelu, "x * (1 + erf(x / sqrt(2))) / 2"},
    {"gelu_tanh", gelu_tanh, "GELU's approximation through tanh."},
    {"softplus", softplus, "log(1 + exp(x))"},
};

struct BinaryEntry {
    const char* name;
    Binary function;
    const char* doc;
    const char* sign = nullptr;
    const char* reflected = nullptr;
};

constexpr BinaryEntry binary_entries[] = {
    {"add", add, "a + b", "__add__", "__radd__"},
    {"subtract", subtract, "a - b", "__sub__", "__rsub__"},
    {"multiply", multiply, "a * b", "__mul__", "__rmul__"},
    {"divide", divide, "a / b. Integers round towards zero, and by zero give 0."},
    {"prelu", prelu, "a times b where a is negative, and a elsewhere."},
    {"fmod", fmod, "What is left after a division, with the sign of a."},
    {"remainder", remainder, "a % b, with the sign of b.", "__mod__", "__rmod__"},
    {"power", power, "a ** b", "__pow__", "__rpow__"},
    {"minimum", minimum, "The lesser, or a NaN on either side."},
    {"maximum", maximum, "The greater, or a NaN on either side."},
    {"bitwise_and", bitwise_and, "a & b", "__and__", "__rand__"},
    {"bitwise_or", bitwise_or, "a | b", "__or__", "__ror__"},
    {"bitwise_xor", bitwise_xor, "a ^ b", "__xor__", "__rxor__"},
    {"left_shift", left_shift, "a << b", "__lshift__", "__rlshift__"},
    {"right_shift", right_shift, "a >> b", "__rshift__", "__rrshift__"},
    {"equal", equal, "a == b", "__eq__"},
    {"not_equal", not_equal, "a != b", "__ne__"},
    {"less", less, "a < b", "__lt__"},
    {"less_equal", less_equal, "a <= b", "__le__"},
    {"greater", greater, "a > b", "__gt__"},
    {"greater_equal", greater_equal, "a >= b", "__ge__"},
};

template <class Operator>
void bind_sign(nb::class_<Tensor>& type, const char* sign, const char* reflected, Operator call) {
    if (sign != nullptr) {
        type.def(sign, call, nb::is_operator());
    }
    if (reflected != nullptr) {
        type.def(reflected, [call](const ArrayLike& self, const ArrayLike& other) {
            return call(other, self);
        });
    }
}

/// In Python, `/` on integers gives floats. A tensor's type never changes unasked.
Tensor true_divide(const ArrayLike& a, const ArrayLike& b) {
    Tensor quotient = operator_of(Binary(divide))(a, b);
    if (quotient.dtype() > DType::f64) {
        throw nb::type_error("/ is for floats: cast the integers, or round with tandem.divide");
    }
    return quotient;
}

}  // namespace

void bind_elementwise(nb::module_& module) {
    auto type = nb::borrow<nb::class_<Tensor>>(nb::type<Tensor>());
    for (const UnaryEntry& entry : unary_entries) {
        define(module, entry.name, entry.function, "x"_a, entry.doc);
        if (entry.sign != nullptr) {
            type.def(entry.sign, operator_of(entry.function));
        }
    }
    for (const BinaryEntry& entry : binary_entries) {
        define(module, entry.name, entry.function, "a"_a, "b"_a, entry.doc);
        bind_sign(type, entry.sign, entry.reflected, operator_of(entry.function));
    }
    bind_sign(type, "__truediv__", "__rtruediv__", true_divide);
    bind_sign(type, "__matmul__", "__rmatmul__", operator_of(matmul));

    define(module, "clip", clip, "x"_a, "lowest"_a, "highest"_a, "min(max(x, lowest), highest)");
    define(module, "where", where, "condition"_a, "a"_a, "b"_a,
           "a where the condition holds, and b elsewhere.");
    define(module, "cast", cast, "x"_a, "dtype"_a,
           "A float becomes an integer by rounding towards zero and saturating, and NaN gives 0.");
    define(module, "leaky_relu", leaky_relu, "x"_a, "alpha"_a = 0.01, "x, or alpha * x below 0.");
    define(module, "elu", elu, "x"_a, "alpha"_a = 1.0, "x, or alpha * (exp(x) - 1) below 0.");
    define(module, "hard_sigmoid", hard_sigmoid, "x"_a, "alpha"_a = 0.2, "beta"_a = 0.5,
           "clip(alpha * x + beta, 0, 1)");
    define(module, "quantize", quantize, "x"_a, "scale"_a, "zero"_a,
           "round(x / scale) + zero, saturated to the zero point's type.");
    define(module, "dequantize", dequantize, "x"_a, "scale"_a, "zero"_a = nb::none(),
           "(x - zero) * scale");
}

}  // namespace tandem::python
