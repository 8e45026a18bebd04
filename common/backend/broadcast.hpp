// How the operands of elementwise operators and of batched matmul broadcast, as Windows.
#pragma once

#include "window.hpp"

namespace tandem {

/// The collapsed positions of an elementwise operator. In dimension 0 every stride is 0 or 1.
struct Broadcast {
    static constexpr size_t max_inputs = 3;

    Broadcast(TensorTypes inputs, const Shape& output);

    const View& output() const { return views[0]; }
    const View& input(size_t index) const { return views[index + 1]; }

    Window window;
    std::array<View, 1 + max_inputs> views;
};

/// Where a MatMul's matrices are. If one B serves them all, the whole batch is folded into `m`.
struct MatMulGeometry {
    int64_t m = 0;
    int64_t n = 0;
    int64_t k = 0;
    int64_t b_matrices = 1;
    Window batch{};
    View a{};  ///< The strides of `a` and `b` count whole matrices.
    View b{};

    /// Which of `a` or `b`'s matrices an index of the batch reads.
    int64_t matrix_of(int64_t index, const View& operand) const;
};

MatMulGeometry matmul_geometry(TensorTypes inputs, const Shape& output);

}  // namespace tandem
