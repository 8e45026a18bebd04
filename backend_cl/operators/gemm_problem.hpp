// A batched GEMM, as every GEMM kernel sees them. Matmul and convolution differ only in how it
// finds the rows of A.
#pragma once

#include "operators/definitions.hpp"
#include "operators/variants.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {

/// A batch of products of [m, k] by [k, n]. Strides count elements.
struct GemmProblem {
    int64_t m = 0;
    int64_t n = 0;
    int64_t k = 0;

    Window batch{};
    View a{};  ///< Where each product's matrices start.
    View b{};
    /// B is a convolution's weights. Then the batch is its groups, whose results share rows.
    bool filters = false;
    int64_t merged_groups = 1;  ///< Along the diagonal of each B, which is otherwise zeros.

    int64_t lda = 0;
    int64_t ldb = 0;
    bool b_transposed = false;
    std::optional<SlidingWindow> convolution{};  ///< A is images, and not a matrix.

    Epilogue epilogue{};

    /// Whether runs of this many elements of A, or of B, are whole and aligned.
    bool a_aligned(int64_t lanes) const;
    bool b_aligned(int64_t lanes) const;
};

GemmProblem matmul_problem(const Request& request);

/// A row of A is an output pixel.
GemmProblem convolution_problem(const Request& request, SlidingWindow conv);

/// The request's inputs, with a convolution's weights as [y][x][input channel][output channel].
Pipeline::Slots with_packed_weights(Pipeline& pipeline, const Request& request);

/// Binds what the GEMM kernels' parameters start with, from `a` to A_PARAMETERS.
class GemmArguments {
public:
    /// `k_per_split` and `split_k` describe split-K, as the kernel takes it.
    GemmArguments(const Request& request, const GemmProblem& problem, int64_t k_per_split,
                  int64_t split_k);

    void bind(ArgumentBinder& binder, const Arguments& arguments) const;

private:
    cl_long4 sizes_;
    cl_long4 strides_;
    StridedPair batch_;
    cl_long2 batch_step_;
    cl_long lda_;
    std::optional<SlidingArguments> convolution_;
};

/// A built-in program with the kinds of A and B, and the way to read A.
CLProgram gemm_program(const std::string& name, const Request& request, const GemmProblem& problem);

/// Every way to work out a problem, from the fastest by estimate.
Variants gemm_variants(CLContext& context, const Request& request, const GemmProblem& problem);

/// Those in plain OpenCL C: the device's tiles, with and without split-K.
Variants portable_gemm_variants(CLContext& context, const Request& request,
                                const GemmProblem& problem);

/// Those of them that read constant weights from an image, on GPUs whose makers advise that.
Variants image_gemm_variants(CLContext& context, const Request& request,
                             const GemmProblem& problem);

/// For a matrix of floats with very few rows.
Variants gemv_variants(CLContext& context, const Request& request, const GemmProblem& problem);

}  // namespace tandem::opencl
