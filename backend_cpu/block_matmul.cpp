// Products by weights that are quantised in blocks. The weights are transposed once into panels,
// and stay as narrow as they are.
#include <algorithm>

#include "fail.hpp"
#include "gemm.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

/// From this many rows on, widening a panel for the f32 GEMM beats decoding it for each row.
constexpr int64_t least_widened_rows = 3;

/// A matrix of T as [panels][its columns][a panel's rows], with zeros after its last row.
template <class T>
KernelPtr panels_kernel(const Context& context, int64_t rows, int64_t columns) {
    return kernel_of("pack", [context, rows, columns](const Arguments& arguments) {
        const int64_t width = context.isa.blocks.columns;
        context.threads.run(ceil_div(rows, width), [&](int64_t panel, int) {
            const T* source = address<T>(arguments.inputs[0]) + panel * width * columns;
            T* target = address<T>(arguments.output) + panel * width * columns;
            const int64_t count = std::min(width, rows - panel * width);
            std::fill_n(target, count < width ? width * columns : 0, 0);
            if constexpr (sizeof(T) == 4) {
                context.isa.transpose({source, columns, target, width, count, columns});
            } else {
                for (int64_t row = 0; row < count; ++row) {
                    for (int64_t column = 0; column < columns; ++column) {
                        target[column * width + row] = source[row * columns + column];
                    }
                }
            }
        });
    });
}

/// Scales are a fifth of 4-bit weights' bytes in f32. Those of a bf16 model often need only half.
DType storage_for(const Request& request, size_t input) {
    const DType dtype = request.inputs[input].dtype;
    const ConstantPtr constant = request.constant(input);
    const bool narrow = dtype == DType::u8 || dtype == DType::bf16 ||
                        (dtype == DType::f32 && constant && constant->magnitudes().fit_bf16);
    return narrow ? DType::bf16 : DType::f32;
}

class BlockMatMulKernel final : public Kernel {
public:
    BlockMatMulKernel(const Context& context, const Request& request, const BlockMatMul& op)
        : context_(context),
          table_(context.isa.blocks),
          op_(op),
          k_(request.inputs[0].shape[-1]),
          n_(request.output.shape[-1]),
          m_(request.output.shape.count() / n_),
          blocks_(request.inputs[1].shape[1]),
          padded_k_(blocks_ * op.format.block_size),
          narrow_scales_(storage_for(request, 2) == DType::bf16),
          narrow_zeros_(op.has_zeros && storage_for(request, 3) == DType::bf16),
          code_values_(op.code_values()),
          epilogue_(context.isa, request, request.epilogue, n_, TileSteps::none),
          gemm_(context.micro_kernel()),
          int8_(table_.int8_kernels) {
        while (int8_->needs > context.feature) {
            ++int8_;
        }
    }

    std::string name() const override {
        return fmt::format("{}-bit {}{}", op_.format.bits, is_int8() ? int8_->label : "",
                           context_.isa.name);
    }

    size_t workspace_bytes() const override {
        return scratch_bytes() * context_.threads.count() + (is_int8() ? int8_bytes() : 0);
    }

    void run(const Arguments& arguments) const override {
        if (is_int8()) {
            quantize_rows(arguments);
        }
        // Each task keeps its rows of A in the L2 cache, and one panel at a time in the L1.
        const int64_t unit = widens() ? gemm_.nr : table_.columns;
        const int64_t m_blocks = ceil_div(m_, 128);
        const int64_t n_blocks =
            std::min<int64_t>(ceil_div(n_, unit),
                              std::max<int64_t>(int64_t{4} * context_.threads.count(), n_ / 1024));
        context_.threads.run(m_blocks * n_blocks, [&](int64_t task, int thread) {
            const auto [row, rows] = partition(m_, 4, task / n_blocks, m_blocks);
            const auto [first, columns] = partition(n_, unit, task % n_blocks, n_blocks);
            float* scratch = address<float>(arguments.workspace + thread * scratch_bytes());
            for (int64_t column = first; column < first + columns; column += unit) {
                multiply(arguments, {row, rows, column, std::min(unit, n_ - column)}, scratch);
            }
            epilogue_.after_store(arguments, {row, rows, first, columns});
        });
    }

private:
    bool is_int8() const { return op_.format.int8_activations; }
    bool widens() const { return !is_int8() && m_ >= least_widened_rows; }
    int64_t kc() const { return std::max<int64_t>(op_.format.block_size, 256); }

    /// A thread's widened weights, or its copy of a row that ends within a block.
    size_t scratch_bytes() const {
        return aligned_size((widens() ? kc() * gemm_.nr : padded_k_) * sizeof(float));
    }

    size_t int8_bytes() const { return m_ * (padded_k_ + blocks_ * sizeof(ActivationBlock)); }

    Int8Rows int8_rows(const Arguments& arguments, int64_t row) const {
        const Place start = arguments.workspace + scratch_bytes() * context_.threads.count();
        return {address<std::int8_t>(start) + row * padded_k_,
                address<ActivationBlock>(start + m_ * padded_k_) + row * blocks_};
    }

    const float* in_whole_blocks(const Arguments& arguments, int64_t row, float* scratch) const {
        const float* values = address<float>(arguments.inputs[0]) + row * k_;
        if (k_ == padded_k_) {
            return values;
        }
        std::fill(std::copy_n(values, k_, scratch), scratch + padded_k_, 0.0F);
        return scratch;
    }

    void quantize_rows(const Arguments& arguments) const {
        constexpr int64_t task_rows = 8;
        context_.threads.run(ceil_div(m_, task_rows), [&](int64_t task, int thread) {
            float* scratch = address<float>(arguments.workspace + thread * scratch_bytes());
            for (int64_t row = task * task_rows; row < std::min(m_, (task + 1) * task_rows);
                 ++row) {
                table_.quantize(in_whole_blocks(arguments, row, scratch), blocks_,
                                op_.format.block_size, op_.format.bits, int8_rows(arguments, row));
            }
        });
    }

    BlockPanel panel_at(const Arguments& arguments, int64_t column) const {
        const auto values = [&](size_t input, bool narrow) {
            return BlockValues{
                address(arguments.inputs[input]) + column * blocks_ * (narrow ? 2 : 4), narrow};
        };
        const int bits = op_.format.bits;
        return {
            .codes = address<std::uint32_t>(arguments.inputs[1]) + column * padded_k_ * bits / 32,
            .scales = values(2, narrow_scales_),
            .zeros = op_.has_zeros ? values(3, narrow_zeros_) : BlockValues{},
            .code_values = bits == 4 && !op_.has_zeros ? code_values_.data() : nullptr,
            .has_codebook = op_.format.codebook != Codebook::integers,
            .bits = bits,
            .block_size = op_.format.block_size,
            .blocks = blocks_,
            .columns = std::min<int64_t>(table_.columns, n_ - column)};
    }

    void multiply(const Arguments& arguments, const OutputBlock& block, float* scratch) const {
        float* c = address<float>(arguments.output) + block.row * n_ + block.column;
        if (widens()) {
            return multiply_widened(arguments, block, c, scratch);
        }
        const BlockPanel panel = panel_at(arguments, block.column);
        if (is_int8()) {
            return int8_->run(int8_rows(arguments, block.row), panel, c, n_, block.rows);
        }
        for (int64_t i = 0; i < block.rows; ++i) {
            table_.multiply_row(in_whole_blocks(arguments, block.row + i, scratch), panel,
                                c + i * n_);
        }
    }

    void multiply_widened(const Arguments& arguments, const OutputBlock& block, float* c,
                          float* widened) const {
        const int64_t size = op_.format.block_size;
        for (int64_t k_begin = 0; k_begin < k_; k_begin += kc()) {
            const int64_t k = std::min(kc(), k_ - k_begin);
            for (int64_t column = 0; column < block.columns; column += table_.columns) {
                table_.widen(panel_at(arguments, block.column + column), k_begin / size,
                             ceil_div(k, size), widened + column,
                             round_up(block.columns, context_.isa.lanes));
            }
            gemm_.run({.a = address<float>(arguments.inputs[0]) + block.row * k_ + k_begin,
                       .lda = k_,
                       .b = widened,
                       .c = c,
                       .ldc = n_,
                       .m = block.rows,
                       .n = block.columns,
                       .k = k,
                       .k_total = k,
                       .accumulates = k_begin > 0});
        }
    }

    Context context_;
    const BlockTable& table_;
    BlockMatMul op_;
    int64_t k_;
    int64_t n_;
    int64_t m_;
    int64_t blocks_;
    int64_t padded_k_;
    bool narrow_scales_;
    bool narrow_zeros_;
    std::vector<float> code_values_;
    EpilogueRunner epilogue_;
    const GemmMicroKernel& gemm_;
    const Int8BlockKernel* int8_;
};

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const BlockMatMul& op) {
    const Shape& codes = request.inputs[1].shape;
    Pipeline pipeline(context.backend, request);
    const auto pack = [&](Pipeline::Slot slot, DType dtype, int64_t columns) {
        const TensorType type{dtype, {round_up(codes[0], context.isa.blocks.columns), columns}};
        const auto kernel =
            size_of(dtype) == 4 ? panels_kernel<std::uint32_t> : panels_kernel<std::uint16_t>;
        return pipeline.pack(fmt::format("block panels {}", type),
                             kernel(context, codes[0], columns), slot, type);
    };
    Pipeline::Slots slots = pipeline.inputs();
    slots[1] = pack(1, DType::u32, codes[1] * codes[2] / 4);
    for (size_t i = 2; i < request.own_inputs().size(); ++i) {
        const DType stored = storage_for(request, i);
        slots[i] = pack(stored == request.inputs[i].dtype ? i : pipeline.add(Cast{stored}, {i}),
                        stored, codes[1]);
    }
    pipeline.add_output(std::make_unique<BlockMatMulKernel>(context, request, op), slots);
    return pipeline.finish();
}

/// Its parts, one after another. A CPU gains nothing from fusing them, and is only their reference.
KernelPtr prepare_op(const Context& context, const Request& request, const Projection& op) {
    Pipeline pipeline(context.backend, request);
    const Pipeline::Slots all = pipeline.inputs();
    const Pipeline::Slot x = op.norm ? pipeline.add(*op.norm, {0, op.norm_input()}) : 0;
    Pipeline::Slots slots = op.product_inputs(x, all);
    Epilogue epilogue;
    if (op.gate) {
        epilogue.emplace_back(Combine{BinaryKind::multiply, slots.size(), OperandShape::whole});
        slots.push_back(pipeline.add(product_of(op), op.product_inputs(x, all, true), {*op.gate}));
    }
    const int64_t own = std::ssize(request.own_inputs());
    std::ranges::copy(with_operands_moved(request.epilogue, std::ssize(slots) - own),
                      std::back_inserter(epilogue));
    slots.insert(slots.end(), all.begin() + own, all.end());
    pipeline.add_output(product_of(op), slots, epilogue);
    return pipeline.finish();
}

}  // namespace tandem::cpu
