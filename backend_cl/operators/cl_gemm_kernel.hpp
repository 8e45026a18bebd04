// The one GEMM core. Matmul and convolution differ only in how it finds the rows of A.
#pragma once

#include "operators/definitions.hpp"
#include "operators/variants.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {

/// Independent products of [m, k] by [k, n]. Strides count elements.
struct GemmProblem {
    int64_t m = 0;
    int64_t n = 0;
    int64_t k = 0;

    Window products{};
    View a{};  ///< Where each product's matrices start.
    View b{};
    bool side_by_side = false;  ///< The products' results share rows, as a convolution's groups do.

    int64_t a_stride = 0;
    int64_t b_stride = 0;
    bool b_transposed = false;
    std::optional<Sliding> convolution{};  ///< A is images, and not a matrix.

    Epilogue epilogue{};
};

/// Gives the pipeline's slots for the request's inputs, after any packing of B.
using GemmInputs = std::function<Pipeline::Slots(Pipeline&)>;

/// The device's tiles, with the terms whole and split, from the fastest by estimate.
Variants gemm_variants(CLContext& context, const Request& request, const GemmProblem& problem,
                       const GemmInputs& inputs);

}  // namespace tandem::opencl
