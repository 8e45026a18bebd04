// The one GEMM driver. Matmul and convolution differ only in how they give it blocks of A.
#pragma once

#include "epilogue_runner.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {

/// `products` independent products of [m, k] by [k, n].
struct GemmSize {
    int64_t products;
    int64_t m;
    int64_t n;
    int64_t k;
    /// The inputs are 8-bit integers. They are widened to i16, and k counts pairs of those.
    bool integers;
    /// What float panels are kept as. Those in 16 bits are widened into the cache one at a time.
    DType weights = DType::f32;
};

/// f32, or the 16-bit float that a request's constant weights were cast from.
DType stored_weights(const Request& request);

/// How to read `matrices` B matrices from a dense tensor. Term `tap * run + i` of column j is at
/// `j * column_stride + i * term_stride + tap` in its matrix.
struct WeightLayout {
    int64_t matrices;
    int64_t taps;
    int64_t term_stride;
    int64_t column_stride;
};

/// The start and the length of part `index` of `parts`, in whole units, of a length.
std::pair<int64_t, int64_t> share(int64_t length, int64_t unit, int64_t index, int64_t parts);
int64_t largest_share(int64_t length, int64_t unit, int64_t parts);

/// The best micro-kernel for pairs of i16, and the start of the name of a kernel that uses it.
inline auto integer_gemm_of(const IsaTable& isa) {
    return has_vnni(isa) ? isa.vnni_gemm : isa.integer_gemm;
}
inline const char* integer_label(const IsaTable& isa) {
    return has_vnni(isa) ? "int8 vnni " : "int8 ";
}

/// Input 0 holds A, and input 1 the packed B matrices.
class GemmKernel : public Kernel {
public:
    size_t workspace_bytes() const final;
    void run(const Arguments& arguments) const final;

    const GemmSize& size() const { return size_; }

protected:
    /// `a_stride` is that of the rows that `load_a` gives in place, or none if it gathers them.
    GemmKernel(const Context& context, const GemmSize& size, const Epilogue& epilogue,
               int64_t output_columns, std::optional<int64_t> a_stride);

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
        bool rows_first;
    };

    /// Where a thread keeps its parts of A, B and C, in bytes. A is first.
    struct Scratch {
        size_t panel;
        size_t sums;
        size_t end;
    };

    Blocking choose_blocking() const;
    Scratch lay_out_scratch() const;
    void run_task(const Arguments& arguments, int64_t task, Place scratch) const;
    void multiply_widened(const GemmBlock& whole, const std::uint16_t* weights, float* panel) const;

    Context context_;
    GemmSize size_;
    Finisher finisher_;
    int64_t output_columns_;
    bool gathers_;
    bool has_epilogue_;
    Blocking blocking_;
    bool copies_a_;
    Scratch scratch_;
};

/// Flipping the sign bit makes an i8 the u8 that is 128 greater, so one loop reads both.
struct ByteReader {
    explicit ByteReader(DType dtype) : flip(dtype == DType::i8 ? 128 : 0) {}

    std::int16_t operator()(std::uint8_t byte, int zero) const {
        return static_cast<std::int16_t>((byte ^ flip) - flip - zero);
    }

    int flip;
};

/// Widens an 8-bit request's input 0 less its zero point, as runs of `run` values that are each
/// padded to whole pairs.
Pipeline::Slot add_widening(const Context& context, const Request& request, int64_t run,
                            Pipeline& pipeline);

/// The kernel for an 8-bit request: that widening, input 1 packed to match, and `gemm`.
KernelPtr with_integer_pairs(const Context& context, const Request& request,
                             std::unique_ptr<GemmKernel> gemm, const WeightLayout& layout,
                             int64_t run);

/// What tells one packing of the same weights from another.
std::string form_of(const GemmSize& size, const WeightLayout& layout);

/// The kernel that packs input 1 of a request, once if it is constant, and then runs `gemm`.
KernelPtr with_packed_weights(const Context& context, const Request& request, KernelPtr gemm,
                              const GemmSize& size, const WeightLayout& layout);

bool winograd_wins(const Sliding& conv);

/// It takes the same packed weights as the direct kernel.
KernelPtr winograd_kernel(const Context& context, const Sliding& conv, const Epilogue& epilogue);

/// Null unless Winograd's method is exact for this 8-bit convolution, and quicker.
KernelPtr integer_winograd_kernel(const Context& context, const Request& request,
                                  const Sliding& conv);

}  // namespace tandem::cpu
