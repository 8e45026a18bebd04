// Products, convolution, pooling and normalisation, on f32.
#pragma once

#include <optional>
#include <tandem/attributes.hpp>
#include <tandem/tensor.hpp>

namespace tandem {

/// NumPy's matmul: batch axes broadcast, and a vector is a row on the left or a column on the
/// right.
TANDEM_API Tensor matmul(const Tensor& a, const Tensor& b);

struct GemmOptions {
    float alpha = 1;
    float beta = 1;
    bool transpose_a = false;
    bool transpose_b = false;
};

/// alpha A B + beta C for matrices A and B. C broadcasts, and is not read if beta is 0.
TANDEM_API Tensor gemm(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c = {},
                       const GemmOptions& options = {});

/// 1-D or 2-D convolution. Weights are [outputs, inputs / groups, kernel...] in either layout.
TANDEM_API Tensor conv(const Tensor& x, const Tensor& weights,
                       const std::optional<Tensor>& bias = {}, const ConvOptions& options = {});

/// It also takes integers.
TANDEM_API Tensor max_pool(const Tensor& x, const PoolOptions& options);
TANDEM_API Tensor average_pool(const Tensor& x, const PoolOptions& options);

/// Each spatial axis is reduced to an extent of 1.
TANDEM_API Tensor global_max_pool(const Tensor& x, Layout layout = Layout::channels_first);
TANDEM_API Tensor global_average_pool(const Tensor& x, Layout layout = Layout::channels_first);

/// (x - mean) / sqrt(variance + epsilon) * scale + bias, with one of each for a channel.
TANDEM_API Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias,
                             const Tensor& mean, const Tensor& variance, float epsilon = 1e-5F,
                             Layout layout = Layout::channels_first);

}  // namespace tandem
