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

}  // namespace tandem
