#include "ops/axes.hpp"

namespace tandem {
namespace {

Axes spatial_axes(const char* name, const Tensor& x, Layout layout) {
    const int rank = x.shape().rank();
    require(rank >= 3, "{}: the input needs batch, channel and spatial axes, but is {}", name,
            x.shape());
    return layout == Layout::channels_first ? axis_range(2, rank) : axis_range(1, rank - 1);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
    const bool row = a.shape().rank() == 1;
    const bool column = b.shape().rank() == 1;
    Tensor product = dispatch(MatMul{}, {row ? reshape(a, {1, a.shape()[0]}) : a,
                                         column ? reshape(b, {b.shape()[0], 1}) : b});
    if (!row && !column) {
        return product;
    }
    AxisSet added;
    added[product.shape().rank() - 2] = row;
    added[product.shape().rank() - 1] = column;
    return reshape(product, without_axes(product.shape(), added));
}

Tensor gemm(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
            const GemmOptions& options) {
    return in_context("gemm", [&] {
        require(a.shape().rank() == 2 && b.shape().rank() == 2,
                "A and B must be matrices, not {} and {}", a.shape(), b.shape());
        Tensor y =
            dispatch(MatMul{options.transpose_b}, {options.transpose_a ? transpose(a) : a, b});
        if (options.alpha != 1) {
            y = y * options.alpha;
        }
        if (c && options.beta != 0) {
            require(broadcast(c->shape(), y.shape()) == y.shape(),
                    "C, {}, does not broadcast to {}", c->shape(), y.shape());
            y = y + (options.beta == 1 ? *c : *c * options.beta);
        }
        return y;
    });
}

Tensor conv(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
            const ConvOptions& options) {
    const Shape outputs{weights.shape().rank() > 0 ? weights.shape()[0] : 0};
    return dispatch(
        Conv{options},
        {x, weights, bias ? *bias : Tensor::full(weights.device(), {weights.dtype(), outputs}, 0)});
}

Tensor max_pool(const Tensor& x, const PoolOptions& options) {
    return dispatch(Pool{PoolKind::max, options}, {x});
}

Tensor average_pool(const Tensor& x, const PoolOptions& options) {
    return dispatch(Pool{PoolKind::average, options}, {x});
}

Tensor global_max_pool(const Tensor& x, Layout layout) {
    return max(x, spatial_axes("global_max_pool", x, layout), true);
}

Tensor global_average_pool(const Tensor& x, Layout layout) {
    return mean(x, spatial_axes("global_average_pool", x, layout), true);
}

Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, const Tensor& mean,
                  const Tensor& variance, float epsilon, Layout layout) {
    return in_context("batch_norm", [&] {
        const int rank = x.shape().rank();
        require(rank >= 2, "the input needs batch and channel axes, but is {}", x.shape());
        const int axis = layout == Layout::channels_first ? 1 : rank - 1;
        const int64_t channels = x.shape()[axis];
        Shape shape = filled(rank, 1);
        shape[axis] = channels;
        const auto per_channel = [&](const char* name, const Tensor& values) {
            require(values.shape() == Shape{channels},
                    "the input {} has {} channels, but the {} is {}", x.shape(), channels, name,
                    values.shape());
            return reshape(values, shape);
        };
        const Tensor factor =
            per_channel("scale", scale) / sqrt(per_channel("variance", variance) + epsilon);
        return (x - per_channel("mean", mean)) * factor + per_channel("bias", bias);
    });
}

}  // namespace tandem
