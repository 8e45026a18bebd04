// Pooling, and convolution that is depthwise or direct, a row of output pixels at a time.
// Images of 16-bit floats or of quantised bytes are widened a band at a time, in each thread's
// cache.
#include "epilogue_runner.hpp"
#include "pipeline.hpp"

namespace tandem::cpu {
namespace {

/// The step that makes f32 of a stencil's images, if they need one.
MapChain widening_for(const Context& context, const Request& request, int64_t channels) {
    MapChain chain(context.isa, channels);
    const Graph* steps = request.fused_steps;
    const NodeId images = steps != nullptr ? steps->nodes[request.host].inputs[0] : 0;
    if (steps != nullptr && steps->nodes[images].as<Dequantize>() != nullptr) {
        chain.apply(*steps, images);
    } else {
        const DType dtype = request.inputs[0].dtype;
        chain.as(MapChain::given(dtype), widened(dtype));
    }
    return chain;
}

class StencilKernel final : public Kernel {
public:
    StencilKernel(const Context& context, const Request& request, const SlidingWindow& geometry,
                  StencilFunction function, const Epilogue& epilogue,
                  const DirectLayout& direct = {})
        : threads_(context.threads),
          g_(geometry),
          function_(function),
          direct_(direct),
          pool_(std::holds_alternative<Pool>(request.op)
                    ? std::optional(std::get<Pool>(request.op).options.count_include_pad)
                    : std::nullopt),
          size_(static_cast<int64_t>(size_of(request.inputs[0].dtype))),
          widening_(widening_for(context, request, geometry.input_channels)),
          line_(geometry.x.input * geometry.input_channels),
          band_(std::clamp<int64_t>(
              context.caches.l2 / 16 / std::max<int64_t>(line_, 1) / g_.y.stride, 2,
              std::max<int64_t>(g_.y.output, 2))) {
        if (widened(request.output.dtype) == DType::f32) {
            epilogue_.emplace(context.isa, request, epilogue, geometry.output_channels);
        }
    }

    std::string name() const override {
        return pool_ ? "pool" : is_depthwise(g_) ? "depthwise" : "direct";
    }

    size_t workspace_bytes() const override {
        return (band_bytes() + row_bytes()) * threads_.count();
    }

    void run(const Arguments& arguments) const override {
        const Window window = Window::of({g_.batch, g_.y.output, g_.x.output});
        const int64_t cost =
            g_.output_channels * (pool_ ? g_.y.kernel * g_.x.kernel : gemm_k_of(g_));
        threads_.split_among(window, cost / 2, [&](const Window& piece, int thread) {
            const Place scratch = arguments.workspace + (band_bytes() + row_bytes()) * thread;
            piece.for_each_slice(2, [&](const Window& rows) {
                for (Window band = rows; band[1].start < rows[1].end; band[1].start += band_) {
                    band[1].end = std::min(band[1].start + band_, rows[1].end);
                    run_band(arguments, band, scratch);
                }
            });
        });
    }

private:
    bool narrows() const { return epilogue_ && epilogue_->narrows(); }

    size_t band_bytes() const {
        const int64_t lines = std::min((band_ - 1) * g_.y.stride + span_of(g_.y), g_.y.input);
        return widening_.empty() ? 0 : aligned_size(lines * line_ * sizeof(float));
    }

    size_t row_bytes() const {
        return narrows() ? aligned_size(g_.x.output * g_.output_channels * sizeof(float)) : 0;
    }

    void run_band(const Arguments& arguments, const Window& band, Place scratch) const {
        const int64_t first_line = band[2].start * g_.y.input;
        const auto line_at = [&](int64_t line) {
            const Place images = arguments.inputs[0];
            return images.buffer != nullptr ? address(images) + line * line_ * size_ : nullptr;
        };
        SlidingWindow held = g_;
        const void* image = line_at(first_line);
        if (!widening_.empty()) {
            // The micro-kernel takes the band for its whole image.
            const int64_t top = input_under(g_.y, band[1].start, 0);
            held.y.input = input_under(g_.y, band[1].end - 1, span_of(g_.y)) - top;
            held.y.pad_start += top;
            held.y.pad_end += g_.y.input - top - held.y.input;
            widening_.run(
                arguments,
                {(first_line + top) * g_.x.input, held.y.input * g_.x.input, 0, g_.input_channels},
                {line_at(first_line + top), g_.input_channels},
                {address(scratch), g_.input_channels});
            image = address(scratch);
        }
        band.for_each_slice(1, [&](const Window& row) {
            run_row(arguments, held, image, row,
                    narrows() ? address<float>(scratch + band_bytes()) : nullptr);
        });
    }

    void run_row(const Arguments& arguments, const SlidingWindow& geometry, const void* image,
                 const Window& row, float* sums) const {
        const int64_t channels = g_.output_channels;
        const int64_t pixel =
            (row[2].start * g_.y.output + row[1].start) * g_.x.output + row[0].start;
        const OutputBlock block{pixel, row[0].extent(), 0, channels};
        function_({.geometry = &geometry,
                   .image = image,
                   .output = sums != nullptr ? static_cast<void*>(sums)
                                             : address(arguments.output) + pixel * channels * size_,
                   .y = row[1].start,
                   .first_x = row[0].start,
                   .last_x = row[0].end,
                   .weights = pool_ ? nullptr : address<float>(arguments.inputs[1]),
                   .direct = direct_,
                   .epilogue = pool_ ? TileEpilogue{} : epilogue_->in_registers(arguments, block),
                   .count_padding = pool_.value_or(false)});
        if (epilogue_) {
            epilogue_->after_store(arguments, block, sums);
        }
    }

    const Threads& threads_;
    SlidingWindow g_;
    StencilFunction function_;
    DirectLayout direct_;
    std::optional<bool> pool_;  ///< For a pooling, whether it counts the padding.
    int64_t size_;              ///< Of an input element.
    MapChain widening_;
    int64_t line_;                            ///< The elements in a row of an image.
    int64_t band_;                            ///< The output rows that are widened for at once.
    std::optional<EpilogueRunner> epilogue_;  ///< For floats.
};

}  // namespace

KernelPtr prepare_depthwise(const Context& context, const Request& request,
                            const SlidingWindow& geometry) {
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    std::vector<TensorType> types(request.inputs.begin(), request.inputs.end());
    for (const size_t i : {1, 2}) {
        if (std::exchange(types[i].dtype, DType::f32) != DType::f32) {
            inputs[i] = pipeline.add(Cast{DType::f32}, {i});
        }
    }
    inputs[1] = pipeline.pack(Transpose{to_outputs_last(request.output.shape.rank())}, inputs[1]);
    pipeline.add_output(std::make_unique<StencilKernel>(context, request.with_inputs(types),
                                                        geometry, context.isa.depthwise(geometry.x),
                                                        with_bias(request.epilogue)),
                        inputs);
    return pipeline.finish();
}

KernelPtr direct_stencil_kernel(const Context& context, const Request& request,
                                const SlidingWindow& geometry, const DirectLayout& layout) {
    return std::make_unique<StencilKernel>(context, request, geometry, context.isa.direct_conv,
                                           with_bias(request.epilogue), layout);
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
                                           context.isa.pool(op.kind, widened(request.output.dtype)),
                                           Epilogue{});
}

}  // namespace tandem::cpu
