// What the float and the quantised layers share.
#pragma once

#include "onnx/call.hpp"

namespace tandem::onnx {

PoolOptions pool_options(const Call& call);
PoolOptions average_options(const Call& call);
ConvOptions conv_options(const Call& call, const Tensor& weights);

inline bool both_quantized(const Call& call) { return call.quantized(0) && call.quantized(1); }

/// As DynamicQuantizeLinear has it.
Quantized dynamically_quantized(const Tensor& x);

/// The real product of two quantised tensors, from integer accumulators. None if their scales do
/// not allow that.
std::optional<Tensor> quantized_matmul(const Quantized& a, const Quantized& b);
std::optional<Tensor> quantized_gemm(const Call& call, Quantized a, const Quantized& b);
std::optional<Tensor> quantized_conv(const Quantized& x, const Quantized& weights,
                                     const ConvOptions& options);

/// What DequantizeLinear is given, as the weights of a product that sums along `axis`. Null if it
/// cannot be.
std::shared_ptr<const BlockWeights> as_block_weights(const Value& integers, const Tensor& scales,
                                                     const std::optional<Tensor>& zeros, int axis,
                                                     int64_t block);

}  // namespace tandem::onnx
