// Quantised arithmetic, with ONNX's meanings. A zero point that is left out is 0.
#pragma once

#include <tandem/attributes.hpp>
#include <tandem/tensor.hpp>

namespace tandem {

/// round(x / scale) + zero, saturated to the zero point's type. All three broadcast.
TANDEM_API Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero);

/// (x - zero) * scale, in the scale's type. All three broadcast.
TANDEM_API Tensor dequantize(const Tensor& x, const Tensor& scale,
                             const std::optional<Tensor>& zero = {});

/// The exact i32 product of i8 or u8 matrices less their zero points. `a` has one zero point or one
/// for each row, and `b` one or one for each column.
TANDEM_API Tensor matmul_integer(const Tensor& a, const Tensor& b,
                                 const std::optional<Tensor>& a_zero = {},
                                 const std::optional<Tensor>& b_zero = {});

/// The same for a convolution. `x` has one zero point, and the weights one or one for each output.
TANDEM_API Tensor conv_integer(const Tensor& x, const Tensor& weights,
                               const std::optional<Tensor>& x_zero = {},
                               const std::optional<Tensor>& weights_zero = {},
                               const ConvOptions& options = {});

/// A matrix [N, K] in blocks along K. A weight is (code - zero) * scale.
struct BlockWeights {
    Tensor codes;   ///< u8 [N, blocks, block_size * bits / 8], with the lowest bits first.
    Tensor scales;  ///< Floats [N, blocks].
    /// u8 or floats [N, blocks]. Without them, the zero point of integers is 2^(bits - 1).
    std::optional<Tensor> zeros{};
    BlockFormat format{};
};

/// x [..., K] times the transpose of the weights. Their last block may reach past K.
TANDEM_API Tensor block_matmul(const Tensor& x, const BlockWeights& weights);

}  // namespace tandem
