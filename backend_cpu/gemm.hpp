// The one GEMM driver, in the manner of BLIS. Matmul and convolution differ only in how they give
// it blocks of A, and operand types only in their GemmMicroKernel.
#pragma once

#include "epilogue_runner.hpp"
#include "operand_loader.hpp"

namespace tandem::cpu {

/// `batch` independent products of [m, k] by [k, n], where k counts KGroups.
struct GemmSpec {
    const GemmMicroKernel& micro;
    int64_t batch;
    int64_t m;
    int64_t n;
    int64_t k;
    /// The 16-bit float that B's panels are kept as, if any. They are widened into the cache one at
    /// a time.
    std::optional<DType> narrow_b{};

    bool has_bytes() const { return is_8_bit_integer(micro.packed); }

    /// The rows of a panel, as GemmBlock describes it.
    int64_t k_total() const { return round_up(k, micro.k_unit) + (has_bytes() ? 1 : 0); }
};

/// The 16-bit float that a request's constant f32 weights were cast from, if they were.
std::optional<DType> narrow_weights(const Request& request);

/// The start and the length of part `index` of `parts`, in whole units, of a length.
std::pair<int64_t, int64_t> partition(int64_t length, int64_t unit, int64_t index, int64_t parts);
int64_t largest_part(int64_t length, int64_t unit, int64_t parts);

/// Cores differ in speed, or are shared with other work. So a thread's range is cut into this many
/// ever smaller pieces, and a quick thread takes a slow one's last.
inline constexpr int64_t tapered_pieces = 4;

/// One of those, in whole units. It may be empty.
std::pair<int64_t, int64_t> tapered(std::pair<int64_t, int64_t> range, int64_t unit, int64_t piece);

/// Input 0 holds A, and input 1 the packed B matrices. With bytes, input 2 is A's zero point.
class GemmKernel : public Kernel {
public:
    size_t workspace_bytes() const final;
    void run(const Arguments& arguments) const final;

protected:
    /// `lda` is the stride of the rows that `load_a` gives in place, or none if it gathers them.
    GemmKernel(const Context& context, const Request& request, const GemmSpec& spec,
               const Epilogue& epilogue, int64_t output_columns, std::optional<int64_t> lda);

    const GemmSpec& spec() const { return spec_; }

    /// Where one product of the batch has its B, and its first element in the output.
    struct Placement {
        int64_t b_matrix;
        int64_t row;
        int64_t column;
    };
    virtual Placement place(int64_t batch) const = 0;

    struct ARegion {
        int64_t batch;
        int64_t row;
        int64_t rows;
        int64_t k_begin;
        int64_t k;
        int zero;  ///< Each byte of an element that stands for 0.
    };
    struct ABlock {
        const KGroup* data;
        int64_t stride;
    };

    /// A region of A, in place or gathered into `scratch`, which has room for just that.
    virtual ABlock load_a(const KGroup* input, const ARegion& region, KGroup* scratch) const = 0;

    /// The same region, without any first and last rows that are known to add nothing.
    virtual ARegion trimmed(const ARegion& region) const { return region; }

    /// "avx2 6x16"
    std::string tile_name() const;

private:
    /// M and N are cut into blocks of about MC and NC, and K into runs of KC.
    struct Blocking {
        int64_t m_blocks;
        int64_t n_blocks;
        int64_t kc;
        bool rows_first;
    };

    /// Where each thread has few blocks, they are cut along an axis into `tapered` tasks.
    enum class Taper { none, rows, columns };

    /// Where a thread keeps its blocks of B and C, in bytes. That of A is first.
    struct Scratch {
        size_t b;
        size_t c;
        size_t end;
    };

    Blocking choose_blocking() const;
    Taper choose_taper() const;
    int64_t blocks() const { return spec_.batch * blocking_.m_blocks * blocking_.n_blocks; }
    Scratch lay_out_scratch() const;
    /// The rows and columns are those of one product of the batch.
    void run_block(const Arguments& arguments, int64_t batch, const OutputBlock& part,
                   Place scratch) const;
    ABlock block_of_a(const Arguments& arguments, const ARegion& region, KGroup* scratch) const;
    void multiply(const Arguments& arguments, GemmBlock block, const ARegion& region,
                  Place scratch) const;
    void multiply_some_rows(const Arguments& arguments, const GemmBlock& block,
                            const ARegion& region, int64_t skipped, Place scratch) const;
    void multiply_widened(const GemmBlock& whole, float* panel) const;

    Context context_;
    GemmSpec spec_;
    EpilogueRunner epilogue_;
    std::optional<OperandLoader> loader_;  ///< If fused steps make A.
    int64_t output_columns_;
    bool gathers_;
    bool has_epilogue_;
    Blocking blocking_;
    Taper taper_;
    bool packs_a_;
    int a_shift_;  ///< What A's bytes gain when their sign bits are flipped for the micro-kernel.
    Scratch scratch_;
};

}  // namespace tandem::cpu
