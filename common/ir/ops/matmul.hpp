#pragma once

#include "window.hpp"

namespace tandem {

/// Where a product's matrices are. If one B serves them all, the whole batch is folded into `m`.
struct MatMulGeometry {
    int64_t m = 0;
    int64_t n = 0;
    int64_t k = 0;
    int64_t b_matrices = 1;
    Window batch{};
    View a{};  ///< The strides of `a` and `b` count whole matrices.
    View b{};

    /// Which of `a` or `b`'s matrices a product reads.
    int64_t matrix_of(int64_t product, const View& operand) const;
};

/// [..., M, K] times [..., K, N], or times the transpose of [..., N, K]. The batch axes broadcast.
/// For 8-bit inputs, see `quantized_dtype`.
struct MatMul {
    bool transpose_b = false;

    static const char* name() { return "matmul"; }
    TensorType infer(TensorTypes inputs) const;
    static MatMulGeometry geometry(TensorTypes inputs, const Shape& output);
    bool operator==(const MatMul&) const = default;
};

/// Whether the tiled kernels, which have epilogues, take a type. The rest have a plain loop.
constexpr bool has_tiled_product(DType dtype) {
    return dtype == DType::f32 || is_16_bit_float(dtype) || is_8_bit_integer(dtype);
}

}  // namespace tandem
