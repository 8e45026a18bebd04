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

#define TANDEM_DEFINE(name, domain) \
    Tensor name(const Tensor& x) { return unary(UnaryKind::name, x); }
TANDEM_PLAIN_UNARY_KINDS(TANDEM_DEFINE)
#undef TANDEM_DEFINE

Tensor leaky_relu(const Tensor& x, float alpha) { return unary(UnaryKind::leaky_relu, x, alpha); }
Tensor elu(const Tensor& x, float alpha) { return unary(UnaryKind::elu, x, alpha); }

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
