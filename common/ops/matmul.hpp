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
};

/// [..., M, K] times [..., K, N], or times the transpose of [..., N, K]. The batch axes broadcast.
struct MatMul {
    bool transpose_b = false;

    static const char* name() { return "matmul"; }
    TensorType infer(TensorTypes inputs) const;
    static MatMulGeometry geometry(TensorTypes inputs, const Shape& output);
};

}  // namespace tandem
