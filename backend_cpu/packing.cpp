#include "packing.hpp"

#include <algorithm>

#include "fail.hpp"

namespace tandem::cpu {
namespace {

/// Packs f32 B into the panels that GemmBlock describes.
class PackKernel final : public Kernel {
public:
    PackKernel(const Context& context, const GemmSpec& spec, const WeightLayout& layout)
        : context_(context),
          nr_(spec.micro.nr),
          n_(spec.n),
          k_(spec.k),
          stored_(spec.narrow_b.value_or(DType::f32)),
          layout_(layout) {}

    std::string name() const override { return "pack"; }

    size_t workspace_bytes() const override {
        return stored_ == DType::f32 ? 0 : count() * sizeof(float);
    }

    void run(const Arguments& arguments) const override {
        if (stored_ == DType::f32) {
            return pack_all(arguments);
        }
        pack_all({arguments.inputs, arguments.workspace});
        context_.isa.cast(DType::f32, stored_)({1,
                                                count(),
                                                {{address(arguments.workspace), 0, false}},
                                                address(arguments.output),
                                                0,
                                                0,
                                                0});
    }

private:
    int64_t padded_columns() const { return round_up(n_, context_.isa.lanes); }
    int64_t count() const { return layout_.matrices * padded_columns() * k_; }

    void pack_all(const Arguments& arguments) const {
        // Rows of a row-major B are read a few at a time across all panels, as memory has them.
        Window window = Window::of({layout_.matrices, layout_.run, n_});
        window[0].step = nr_;
        window[1].step = layout_.n_stride == 1 ? 16 : layout_.run;
        const int64_t cost = window[0].step * window[1].step * layout_.taps;
        context_.threads.split(window, cost, [&](const Window& piece) {
            piece.for_each_slice(0, [&](const Window& block) { pack(arguments, block); });
        });
    }

    void pack(const Arguments& arguments, const Window& block) const {
        const int64_t column = block[0].start;
        const int64_t columns = block[0].extent();
        const int64_t width = round_up(columns, context_.isa.lanes);
        const int64_t rows = block[1].extent();
        const float* source = address<float>(arguments.inputs[0]) + block[2].start * n_ * k_ +
                              column * layout_.n_stride + block[1].start * layout_.k_stride;
        float* target = address<float>(arguments.output) +
                        (block[2].start * padded_columns() + column) * k_ + block[1].start * width;
        for (int64_t tap = 0; columns < width && tap < layout_.taps; ++tap) {
            std::fill_n(target + tap * layout_.run * width, rows * width, 0.0F);
        }
        if (layout_.taps > 1) {
            pack_filters(source, target, rows, columns, width);
        } else if (layout_.k_stride == 1) {
            context_.isa.transpose({source, layout_.n_stride, target, width, columns, rows});
        } else {
            context_.isa.copy({source, layout_.k_stride, target, width, rows, columns});
        }
    }

    /// A filter is [channel][tap], and a panel [tap][channel]. Pieces are transposed in the cache,
    /// and their rows dealt out.
    void pack_filters(const float* source, float* target, int64_t channels, int64_t columns,
                      int64_t width) const {
        std::array<float, 4096> turned;
        const int64_t taps = layout_.taps;
        const int64_t piece = std::ssize(turned) / nr_;
        for (int64_t first = 0; first < channels * taps; first += piece) {
            const int64_t count = std::min(piece, channels * taps - first);
            context_.isa.transpose(
                {source + first, layout_.n_stride, turned.data(), width, columns, count});
            for (int64_t i = 0; i < std::min(taps, count); ++i) {
                const int64_t row = (first + i) % taps * layout_.run + (first + i) / taps;
                context_.isa.copy({turned.data() + i * width, taps * width, target + row * width,
                                   width, ceil_div(count - i, taps), columns});
            }
        }
    }

    Context context_;
    int64_t nr_;
    int64_t n_;
    int64_t k_;
    DType stored_;
    WeightLayout layout_;
};

}  // namespace

KernelPtr with_packed_operands(const Context& context, const Request& request, KernelPtr gemm,
                               const GemmSpec& spec, const WeightLayout& layout) {
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    if (spec.micro.packed == DType::i16) {
        inputs[0] = add_i16_widening(context, request, layout.run, pipeline);
    } else if (layout.run % spec.micro.kr != 0) {
        inputs[0] = add_run_padding(context, request, layout.run, pipeline);
    }
    KernelPtr pack = spec.micro.kr == 1
                         ? std::make_unique<PackKernel>(context, spec, layout)
                         : narrow_pack_kernel(context, request.inputs[1].dtype, spec, layout);
    const TensorType panels{
        spec.narrow_b.value_or(spec.has_bytes() ? DType::i8 : spec.micro.packed),
        {layout.matrices, round_up(spec.n, context.isa.lanes), spec.k_total() * spec.micro.kr}};
    const std::string form = fmt::format("{} panels {}", panels,
                                         std::array<int64_t, 5>{spec.micro.nr, spec.n, layout.taps,
                                                                layout.k_stride, layout.n_stride});
    inputs[1] = pipeline.pack(form, std::move(pack), 1, panels);
    pipeline.add_output(std::move(gemm), inputs);
    return pipeline.finish();
}

}  // namespace tandem::cpu
