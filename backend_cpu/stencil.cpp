// Depthwise convolution and pooling, a row of output pixels at a time.
#include "epilogue_runner.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

class StencilKernel final : public Kernel {
public:
    StencilKernel(const Context& context, const Request& request, const SlidingWindow& geometry,
                  StencilFunction function)
        : threads_(context.threads),
          geometry_(geometry),
          function_(function),
          size_(static_cast<int64_t>(size_of(request.output.dtype))) {
        if (const auto* pool = std::get_if<Pool>(&request.op)) {
            count_padding_ = pool->options.count_include_pad;
        } else {
            epilogue_.emplace(context.isa, with_bias(request.epilogue), geometry.output_channels);
        }
    }

    std::string name() const override { return epilogue_ ? "depthwise" : "pool"; }

    void run(const Arguments& arguments) const override {
        const Window window = Window::of({geometry_.batch, geometry_.y.output, geometry_.x.output});
        const int64_t cost = geometry_.input_channels * geometry_.y.kernel * geometry_.x.kernel;
        threads_.split(window, cost / 2, [&](const Window& piece) {
            piece.for_each_slice(1, [&](const Window& row) { run_row(arguments, row); });
        });
    }

private:
    void run_row(const Arguments& arguments, const Window& row) const {
        const int64_t channels = geometry_.input_channels;
        const int64_t image = row[2].start;
        const int64_t image_size = geometry_.y.input * geometry_.x.input * channels * size_;
        const int64_t pixel =
            (image * geometry_.y.output + row[1].start) * geometry_.x.output + row[0].start;
        Stencil stencil{.geometry = &geometry_,
                        .image = address(arguments.inputs[0]) + image * image_size,
                        .output = address(arguments.output) + pixel * channels * size_,
                        .y = row[1].start,
                        .first_x = row[0].start,
                        .last_x = row[0].end,
                        .weights = nullptr,
                        .epilogue = {},
                        .count_padding = count_padding_};
        if (!epilogue_) {
            function_(stencil);
            return;
        }
        const OutputBlock block{pixel, row[0].extent(), 0, channels};
        stencil.weights = address<float>(arguments.inputs[1]);
        stencil.epilogue = epilogue_->in_registers(arguments, block);
        function_(stencil);
        epilogue_->after_store(arguments, block);
    }

    const Threads& threads_;
    SlidingWindow geometry_;
    StencilFunction function_;
    int64_t size_;
    bool count_padding_ = false;
    std::optional<EpilogueRunner> epilogue_;  ///< For a convolution.
};

}  // namespace

KernelPtr prepare_depthwise(const Context& context, const Request& request,
                            const SlidingWindow& geometry) {
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    inputs[1] = pipeline.pack(Transpose{to_outputs_last(request.output.shape.rank())}, 1);
    pipeline.add_output(std::make_unique<StencilKernel>(context, request, geometry,
                                                        context.isa.depthwise(geometry.x)),
                        inputs);
    return pipeline.finish();
}

KernelPtr prepare_pool(const Context& context, const Request& request) {
    const auto& op = std::get<Pool>(request.op);
    SlidingWindow geometry = op.geometry(request.inputs);
    if (op.options.layout == Layout::channels_first) {
        // Vectors run along a plane's rows, but a window in the padding takes one to itself.
        const SlidingAxis& x = geometry.x;
        if (x.stride != 1 || x.output < 8 * (1 + x.pad_start + x.pad_end)) {
            return prepare_through_channels_last(context.backend, request);
        }
        geometry.batch *= std::exchange(geometry.input_channels, 1);
        geometry.output_channels = 1;
    }
    return std::make_unique<StencilKernel>(context, request, geometry,
                                           context.isa.pool(op.kind, request.output.dtype));
}

}  // namespace tandem::cpu
