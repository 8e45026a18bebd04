#pragma once

#include "types.hpp"

namespace tandem {

/// [..., M, K] times [..., K, N], or times the transpose of [..., N, K]. The batch axes broadcast.
/// For 8-bit inputs, see `quantized_dtype`.
struct MatMul {
    bool transpose_b = false;

    static const char* name() { return "matmul"; }
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const MatMul&) const = default;
};

/// The axes before the last two.
inline Shape batch_of(const Shape& matrices) {
    return axes_between(matrices, 0, matrices.rank() - 2);
}

/// Whether the tiled kernels, which have epilogues, take a type. The rest have a plain loop.
constexpr bool has_tiled_product(DType dtype) {
    return dtype == DType::f32 || is_16_bit_float(dtype) || is_8_bit_integer(dtype);
}

}  // namespace tandem
