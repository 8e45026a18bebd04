// The one GEMM driver. Matmul and convolution differ only in how they give it blocks of A.
#pragma once

#include "finisher.hpp"

namespace tandem::cpu {

/// `products` independent products of [m, k] by [k, n].
struct GemmSize {
    int64_t products;
    int64_t m;
    int64_t n;
    int64_t k;
    /// The inputs are 8-bit integers. They are widened to i16, and k counts pairs of those.
    bool integers;
};

/// How to read `matrices` B matrices from a dense tensor. Term `tap * run + i` of column j is at
/// `j * column_stride + i * term_stride + tap` in its matrix.
struct WeightLayout {
    int64_t matrices;
    int64_t taps;
    int64_t term_stride;
    int64_t column_stride;
};

/// Input 0 holds A, and input 1 the packed B matrices.
class GemmKernel : public Kernel {
public:
    size_t workspace_bytes() const final;
    void run(const Arguments& arguments) const final;

    const GemmSize& size() const { return size_; }

protected:
    /// `gathers` says that `load_a` needs its scratch memory.
    GemmKernel(const Context& context, const GemmSize& size, const Epilogue& epilogue,
               int64_t output_columns, bool gathers);

    struct Placement {
        int64_t b_matrix;
        int64_t row;  ///< Of the product's first element in the output.
        int64_t column;
    };
    virtual Placement place(int64_t product) const = 0;

    struct Region {
        int64_t product;
        int64_t row;
        int64_t rows;
        int64_t term;
        int64_t terms;
    };
    struct Rows {
        const float* data;
        int64_t stride;
    };

    /// A region of A, in place or gathered into `scratch`, which has room for just that.
    virtual Rows load_a(const float* input, const Region& region, float* scratch) const = 0;

    /// "avx2 6x16"
    std::string tile_name() const;

private:
    struct Blocking {
        int64_t row_blocks;
        int64_t column_blocks;
        int64_t terms;
    };

    Blocking choose_blocking() const;
    size_t gather_bytes() const;
    size_t scratch_bytes() const;
    void run_task(const Arguments& arguments, int64_t task, Place scratch) const;

    Context context_;
    GemmSize size_;
    Finisher finisher_;
    int64_t output_columns_;
    bool gathers_;
    bool has_epilogue_;
    Blocking blocking_;
};

/// The kernel for an 8-bit request. It widens input 0 less its zero point, as runs of `run` values
/// that are each padded to whole pairs, and packs input 1 to match.
KernelPtr with_integer_pairs(const Context& context, const Request& request,
                             std::unique_ptr<GemmKernel> gemm, const WeightLayout& layout,
                             int64_t run);

/// What tells one packing of the same weights from another.
std::string form_of(const GemmSize& size, const WeightLayout& layout);

/// The kernel that packs input 1 of a request, once if it is constant, and then runs `gemm`.
KernelPtr with_packed_weights(const Context& context, const Request& request,
                              std::unique_ptr<GemmKernel> gemm, const WeightLayout& layout);

}  // namespace tandem::cpu
