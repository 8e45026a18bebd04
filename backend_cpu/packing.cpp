// Packs B into the panels that GemmBlock describes.
#include <algorithm>

#include "fail.hpp"
#include "gemm.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

class PackKernel final : public Kernel {
public:
    PackKernel(const Context& context, const GemmSize& size, const WeightLayout& layout)
        : context_(context), n_(size.n), k_(size.k), stored_(size.weights), layout_(layout) {}

    TensorType result() const { return {stored_, {layout_.matrices, padded_columns(), k_}}; }

    std::string name() const override { return "pack"; }

    size_t workspace_bytes() const override {
        return stored_ == DType::f32 ? 0 : 2 * result().bytes();
    }

    void run(const Arguments& arguments) const override {
        if (stored_ == DType::f32) {
            return pack_all(arguments);
        }
        pack_all({arguments.inputs, arguments.workspace});
        context_.isa.cast(DType::f32, stored_)({1,
                                                result().shape.count(),
                                                {{address(arguments.workspace), 0, false}},
                                                address(arguments.output),
                                                0,
                                                0,
                                                0});
    }

private:
    int64_t padded_columns() const { return round_up(n_, context_.isa.lanes); }

    void pack_all(const Arguments& arguments) const {
        // Rows of a row-major B are read a few at a time across all panels, as memory has them.
        const int64_t run = k_ / layout_.taps;
        Window window = Window::of({layout_.matrices, run, n_});
        window[0].step = context_.isa.gemm_columns;
        window[1].step = layout_.column_stride == 1 ? 16 : run;
        const int64_t cost = window[0].step * window[1].step * layout_.taps;
        context_.threads.split(window, cost, [&](const Window& piece) {
            piece.for_each_slice(0, [&](const Window& block) { pack(arguments, block); });
        });
    }

    void pack(const Arguments& arguments, const Window& block) const {
        const int64_t column = block[0].start;
        const int64_t columns = block[0].extent();
        const int64_t width = round_up(columns, context_.isa.lanes);
        const int64_t terms = block[1].extent();
        const float* source = address<float>(arguments.inputs[0]) + block[2].start * n_ * k_ +
                              column * layout_.column_stride + block[1].start * layout_.term_stride;
        float* target = address<float>(arguments.output) +
                        (block[2].start * padded_columns() + column) * k_ + block[1].start * width;
        for (int64_t tap = 0; tap < layout_.taps; ++tap, ++source) {
            if (columns < width) {
                std::fill_n(target, terms * width, 0.0F);
            }
            copy_terms(source, target, terms, columns, width);
            target += k_ / layout_.taps * width;
        }
    }

    void copy_terms(const float* source, float* target, int64_t terms, int64_t columns,
                    int64_t width) const {
        if (layout_.term_stride == 1) {
            context_.isa.transpose({source, layout_.column_stride, target, width, columns, terms});
            return;
        }
        const int64_t stride = layout_.column_stride;
        if (stride == 1) {
            context_.isa.copy({source, layout_.term_stride, target, width, terms, columns});
            return;
        }
        for (int64_t term = 0; term < terms;
             ++term, source += layout_.term_stride, target += width) {
            for (int64_t column = 0; column < columns; ++column) {
                target[column] = source[column * stride];
            }
        }
    }

    Context context_;
    int64_t n_;
    int64_t k_;
    DType stored_;
    WeightLayout layout_;
};

}  // namespace

std::string form_of(const GemmSize& size, const WeightLayout& layout) {
    return fmt::format("{} panels {}", size.weights,
                       std::array{size.n, size.k, layout.matrices, layout.taps, layout.term_stride,
                                  layout.column_stride});
}

KernelPtr with_packed_weights(const Context& context, const Request& request, KernelPtr gemm,
                              const GemmSize& size, const WeightLayout& layout) {
    auto pack = std::make_unique<PackKernel>(context, size, layout);
    const TensorType packed = pack->result();
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    inputs[1] = pipeline.pack(form_of(size, layout), std::move(pack), 1, packed);
    pipeline.add_output(std::move(gemm), inputs);
    return pipeline.finish();
}

}  // namespace tandem::cpu
