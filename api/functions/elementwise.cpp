#include "functions/axes.hpp"

namespace tandem {
namespace {

Tensor binary(BinaryKind kind, const Operand& a, const Operand& b) {
    return dispatch(Binary{kind}, tensors_of(facts_of(kind).name, a, b));
}

Tensor unary(UnaryKind kind, const Tensor& x, float alpha = 0, float beta = 0) {
    return dispatch(Unary{kind, alpha, beta}, {x});
}

float as_float(Scalar value) {
    return std::visit([](auto number) { return static_cast<float>(number); }, Internals::of(value));
}

}  // namespace

std::array<Tensor, 2> tensors_of(const char* name, const Operand& a, const Operand& b) {
    const auto* first = std::get_if<Tensor>(&Internals::of(a));
    const Tensor* like = first != nullptr ? first : std::get_if<Tensor>(&Internals::of(b));
    return in_context(name, [&] {
        require(like != nullptr, "one of the two values must be a tensor");
        const Overloaded as_tensor{
            [](const Tensor& tensor) { return tensor; },
            [&](Scalar value) { return scalar_tensor(like->device(), like->dtype(), value); }};
        return std::array{std::visit(as_tensor, Internals::of(a)),
                          std::visit(as_tensor, Internals::of(b))};
    });
}

#define TANDEM_DEFINE(name, domain) \
    Tensor name(const Operand& a, const Operand& b) { return binary(BinaryKind::name, a, b); }
TANDEM_BINARY_KINDS(TANDEM_DEFINE)
#undef TANDEM_DEFINE

Tensor greater(const Operand& a, const Operand& b) { return less(b, a); }
Tensor greater_equal(const Operand& a, const Operand& b) { return less_equal(b, a); }

Tensor negative(const Tensor& x) { return unary(UnaryKind::negative, x); }
Tensor abs(const Tensor& x) { return unary(UnaryKind::abs, x); }
Tensor sign(const Tensor& x) { return unary(UnaryKind::sign, x); }
Tensor sin(const Tensor& x) { return unary(UnaryKind::sin, x); }
Tensor cos(const Tensor& x) { return unary(UnaryKind::cos, x); }
Tensor tan(const Tensor& x) { return unary(UnaryKind::tan, x); }
Tensor asin(const Tensor& x) { return unary(UnaryKind::asin, x); }
Tensor acos(const Tensor& x) { return unary(UnaryKind::acos, x); }
Tensor atan(const Tensor& x) { return unary(UnaryKind::atan, x); }
Tensor sinh(const Tensor& x) { return unary(UnaryKind::sinh, x); }
Tensor cosh(const Tensor& x) { return unary(UnaryKind::cosh, x); }
Tensor asinh(const Tensor& x) { return unary(UnaryKind::asinh, x); }
Tensor acosh(const Tensor& x) { return unary(UnaryKind::acosh, x); }
Tensor atanh(const Tensor& x) { return unary(UnaryKind::atanh, x); }
Tensor relu(const Tensor& x) { return unary(UnaryKind::relu, x); }
Tensor bitwise_not(const Tensor& x) { return unary(UnaryKind::bitwise_not, x); }
Tensor exp(const Tensor& x) { return unary(UnaryKind::exp, x); }
Tensor log(const Tensor& x) { return unary(UnaryKind::log, x); }
Tensor expm1(const Tensor& x) { return unary(UnaryKind::expm1, x); }
Tensor log1p(const Tensor& x) { return unary(UnaryKind::log1p, x); }
Tensor sqrt(const Tensor& x) { return unary(UnaryKind::sqrt, x); }
Tensor erf(const Tensor& x) { return unary(UnaryKind::erf, x); }
Tensor floor(const Tensor& x) { return unary(UnaryKind::floor, x); }
Tensor ceil(const Tensor& x) { return unary(UnaryKind::ceil, x); }
Tensor round(const Tensor& x) { return unary(UnaryKind::round, x); }
Tensor leaky_relu(const Tensor& x, float alpha) { return unary(UnaryKind::leaky_relu, x, alpha); }
Tensor elu(const Tensor& x, float alpha) { return unary(UnaryKind::elu, x, alpha); }
Tensor sigmoid(const Tensor& x) { return unary(UnaryKind::sigmoid, x); }
Tensor hard_swish(const Tensor& x) { return unary(UnaryKind::hard_swish, x); }
Tensor silu(const Tensor& x) { return unary(UnaryKind::silu, x); }
Tensor tanh(const Tensor& x) { return unary(UnaryKind::tanh, x); }
Tensor gelu(const Tensor& x) { return unary(UnaryKind::gelu, x); }
Tensor gelu_tanh(const Tensor& x) { return unary(UnaryKind::gelu_tanh, x); }
Tensor softplus(const Tensor& x) { return unary(UnaryKind::softplus, x); }

Tensor hard_sigmoid(const Tensor& x, float alpha, float beta) {
    return unary(UnaryKind::hard_sigmoid, x, alpha, beta);
}

Tensor clip(const Tensor& x, Scalar lowest, Scalar highest) {
    if (is_integer(x.dtype()) || x.dtype() == DType::f64) {
        return in_context("clip", [&] { return minimum(maximum(x, lowest), highest); });
    }
    return unary(UnaryKind::clip, x, as_float(lowest), as_float(highest));
}

Tensor remainder(const Operand& a, const Operand& b) {
    const Tensor divisor = tensors_of("remainder", a, b)[1];
    const Tensor rest = in_context("remainder", [&] { return fmod(a, b); });
    const Tensor zero = is_float(rest.dtype()) ? sign(divisor) * 0 : rest;
    return where(equal(rest, 0), zero,
                 where(less(rest, 0) ^ less(divisor, 0), rest + divisor, rest));
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
    const auto [chosen, other] = tensors_of("where", a, b);
    return dispatch(Where{}, {condition, chosen, other});
}

Tensor cast(const Tensor& x, DType dtype) { return dispatch(Cast{dtype}, {x}); }

}  // namespace tandem
