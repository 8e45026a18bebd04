// Convolution and pooling.
#pragma once

#include <optional>
#include <tandem/attributes.hpp>

#include "ops/elementwise.hpp"
#include "ops/kinds.hpp"
#include "ops/sliding.hpp"
#include "types.hpp"

namespace tandem {

/// Inputs: images, weights [outputs, inputs / groups, kernel...] in either layout, bias [outputs].
/// The bias may always be f32. With 8-bit images a zero point takes the bias's place, as
/// `quantized_dtype` says.
struct Conv {
    ConvOptions options;

    static const char* name() { return "conv"; }
    TensorType infer(TensorTypes inputs) const;
    SlidingWindow geometry(TensorTypes inputs) const;
    bool operator==(const Conv&) const = default;
};

/// A pointwise convolution, an activation and a depthwise convolution of channels-last f32 images.
/// Inputs: the images, and each convolution's weights and bias. A pass makes it for backends that
/// can keep the large tensor in the middle out of memory.
struct ConvPair {
    std::optional<Unary> between;
    Conv depthwise;

    static const char* name() { return "conv_pair"; }
    static Conv pointwise() { return {{.layout = Layout::channels_last}}; }
    static std::vector<TensorType> depthwise_inputs(TensorTypes inputs);
    TensorType infer(TensorTypes inputs) const { return depthwise.infer(depthwise_inputs(inputs)); }
    bool operator==(const ConvPair&) const = default;
};

struct Pool {
    PoolKind kind;
    PoolOptions options;

    const char* name() const { return kind == PoolKind::max ? "max_pool" : "average_pool"; }
    TensorType infer(TensorTypes inputs) const;
    SlidingWindow geometry(TensorTypes inputs) const;
    bool operator==(const Pool&) const = default;
};

/// The inputs from a window's first tap to its last.
inline int64_t span_of(const SlidingAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

/// The geometry along each spatial axis, for any number of them.
std::vector<SlidingAxis> sliding_axes(const Shape& extents, const PoolOptions& options);

/// A convolution's window, as a pooling would describe it.
PoolOptions window_of(const ConvOptions& options, const Shape& weights);

/// Each channel is filtered alone, into one output channel.
bool is_depthwise(const SlidingWindow& conv);

/// Each output pixel reads the same input pixel alone, so the images are a plain matrix.
bool is_pointwise(const SlidingWindow& conv);

/// K of the implicit GEMM: the terms in one output's sum.
int64_t gemm_k_of(const SlidingWindow& conv);

/// The permutation from channels first to channels last, and its inverse.
PerAxis to_channels_last(int rank);
PerAxis to_channels_first(int rank);

/// The permutation from a convolution's weights to [kernel..., inputs / groups, outputs].
PerAxis to_outputs_last(int rank);

}  // namespace tandem
