#include "ops/products.hpp"

namespace tandem {
namespace {

/// Narrow integers wrap just as the low bits of wide ones do.
Tensor product_of(const MatMul& op, const Tensor& a, const Tensor& b) {
    if (is_integer(a.dtype()) && size_of(a.dtype()) < 4 && a.dtype() == b.dtype()) {
        return cast(dispatch(op, {cast(a, DType::i32), cast(b, DType::i32)}), a.dtype());
    }
    return dispatch(op, {a, b});
}

Tensor times(const Tensor& x, float factor) {
    if (factor == 1) {
        return x;
    }
    return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::f64) * factor, x.dtype());
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
    return with_vectors(
        a, b, [](const Tensor& left, const Tensor& right) { return product_of({}, left, right); });
}

Tensor gemm(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
            const GemmOptions& options) {
    return in_context("gemm", [&] {
        require(a.shape().rank() == 2 && b.shape().rank() == 2,
                "A and B must be matrices, not {} and {}", a.shape(), b.shape());
        Tensor y =
            times(product_of({options.transpose_b}, options.transpose_a ? transpose(a) : a, b),
                  options.alpha);
        if (c && options.beta != 0) {
            require(broadcast(c->shape(), y.shape()) == y.shape(),
                    "C, {}, does not broadcast to {}", c->shape(), y.shape());
            y = y + times(*c, options.beta);
        }
        return y;
    });
}

}  // namespace tandem
