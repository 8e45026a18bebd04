#include "functions/products.hpp"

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
        const int rank = a.shape().rank();
        require(rank > 0 && b.shape().rank() == 2,
                "A needs an axis and B must be a matrix, but they are {} and {}", a.shape(),
                b.shape());
        const auto product = [&](const Tensor& left, const Tensor& right) {
            return product_of({options.transpose_b}, left, right);
        };
        Tensor y =
            with_vectors(options.transpose_a && rank > 1 ? move_axis(a, -1, -2) : a, b, product);
        y = times(y, options.alpha);
        if (c && options.beta != 0) {
            require(broadcast(c->shape(), y.shape()) == y.shape(),
                    "C, {}, does not broadcast to {}", c->shape(), y.shape());
            y = y + times(*c, options.beta);
        }
        return y;
    });
}

}  // namespace tandem
