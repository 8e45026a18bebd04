// Products, attention, convolution, pooling and normalisation, on floats.
#pragma once

#include <optional>
#include <string_view>
#include <tandem/attributes.hpp>
#include <tandem/tensor.hpp>

namespace tandem {

/// NumPy's matmul: batch axes broadcast, and a vector is a row on the left or a column on the
/// right. It also takes integers, which wrap.
TANDEM_API Tensor matmul(const Tensor& a, const Tensor& b);

struct GemmOptions {
    float alpha = 1;
    float beta = 1;
    bool transpose_a = false;
    bool transpose_b = false;
};

/// alpha A B + beta C, for a matrix B. A is a vector, a matrix or a batch of them. C broadcasts,
/// and is not read if beta is 0.
TANDEM_API Tensor gemm(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c = {},
                       const GemmOptions& options = {});

/// NumPy's einsum, such as "bij,bjk->bik". Operands are taken from left to right.
TANDEM_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

struct AttentionOptions {
    std::optional<float> scale{};  ///< None means 1 / sqrt(head_dim).
    /// Query i sees only the keys up to i + `past`, the length of a KV cache.
    bool causal = false;
    std::int64_t past = 0;
    std::optional<std::int64_t> window{};  ///< And of those only the last so many.
    float soft_cap = 0;  ///< If it is above 0, a score is cap * tanh(score / cap).
    /// Integers [batch] or [1]: how many keys each sequence has. The others are never read, and the
    /// queries are the last of those that are, whatever `past` is.
    std::optional<Tensor> lengths{};
    std::optional<Tensor> sinks{};  ///< [heads]: the score of one more key, whose value is 0.
};

/// softmax(scale Q K^T + mask) V, for tensors of [batch, heads, tokens, head_dim]. The keys and
/// values may have fewer heads, each shared by a run of the queries' heads. A bool mask says what
/// is seen. A key that is not seen, or whose mask is -infinity, has no effect even if it or its
/// value is NaN. A query that sees no key gives zeros.
TANDEM_API Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                            const std::optional<Tensor>& mask = {},
                            const AttentionOptions& options = {});

/// A cache [batch, heads, capacity, head_dim], with rows [batch, heads, count, head_dim] written
/// from `offsets` on, which are integers [batch] or [1]. A plan does that in place if it can.
TANDEM_API Tensor update_rows(const Tensor& cache, const Tensor& rows, const Tensor& offsets);

/// Rotates pairs at the start of each row, one for each column of the cosines and sines, which
/// broadcast. A pair is two neighbours if they are interleaved, and otherwise one from each half.
TANDEM_API Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                                   bool interleaved = false);

/// Convolution along any number of axes. Weights are [outputs, inputs / groups, kernel...] in
/// either layout.
TANDEM_API Tensor conv(const Tensor& x, const Tensor& weights,
                       const std::optional<Tensor>& bias = {}, const ConvOptions& options = {});

/// Lists are as in ConvOptions. Pads are taken off the output, and may be negative.
struct ConvTransposeOptions {
    std::vector<std::int64_t> strides{};
    std::vector<std::int64_t> pads{};
    std::vector<std::int64_t> dilations{};
    std::int64_t groups = 1;
    std::vector<std::int64_t> output_padding{};  ///< Added to the end of each axis.
};

/// Channels-first, along one to three axes. Weights are [inputs, outputs / groups, kernel...].
TANDEM_API Tensor conv_transpose(const Tensor& x, const Tensor& weights,
                                 const std::optional<Tensor>& bias = {},
                                 const ConvTransposeOptions& options = {});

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

/// Gives the axes from `axis` on a mean of 0 and a variance of 1, and then scales and shifts them.
TANDEM_API Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& scale = {},
                             const std::optional<Tensor>& bias = {}, std::int64_t axis = -1,
                             float epsilon = 1e-5F);

/// x / sqrt(mean(x^2) + epsilon) * scale, over the axes from `axis` on.
TANDEM_API Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& scale = {},
                           std::int64_t axis = -1, float epsilon = 1e-5F);

/// Normalises each group of channels of each channels-first image. A channel has a scale and a
/// bias.
TANDEM_API Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& scale,
                             const Tensor& bias, float epsilon = 1e-5F);

}  // namespace tandem
