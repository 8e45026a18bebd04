#include <algorithm>

#include "fusion/hooks.hpp"
#include "operators/gemm_problem.hpp"

namespace tandem::opencl {
namespace {

/// What the direct and depthwise kernels share: their arguments.
class CLConvolutionKernel : public CLKernel {
public:
    /// A work-item makes four outputs, and with no tiles each term costs several loads.
    int64_t item_cost() const override { return 16 * depth_; }

protected:
    CLConvolutionKernel(CLContext& context, const Request& request, const SlidingWindow& conv,
                        const SlidingArguments& geometry)
        : CLKernel(context),
          geometry_(geometry),
          epilogue_(with_bias(request.epilogue)),
          depth_(gemm_k_of(conv)) {}

    CLProgram program_for(const std::string& name, const Request& request, bool aligned) const {
        CLProgram program = CLProgram::built_in(name);
        define_epilogue(program, epilogue_, request.inputs, request.output.dtype, aligned);
        add_hooks(program, request, {true, true, aligned});
        define_index(program, request);
        return program;
    }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        set_arguments(arguments.inputs[0], arguments.inputs[1], arguments.output, geometry_,
                      EpilogueArguments{epilogue_, arguments.inputs});
        enqueue(queue, *this, window);
    }

    SlidingArguments geometry_;
    SplitEpilogue epilogue_;
    int64_t depth_;
};

/// The general kernel: either layout, and any size, stride, padding, dilation and groups.
class CLDirectConvolutionLayerKernel final : public CLConvolutionKernel {
public:
    CLDirectConvolutionLayerKernel(CLContext& context, const Request& request,
                                   const SlidingWindow& conv)
        : CLConvolutionKernel(context, request, conv, SlidingArguments(conv)) {
        constexpr int64_t pixels = 4;
        const bool channels_last =
            std::get<Conv>(request.op).options.layout == Layout::channels_last;
        CLProgram program = program_for("direct_convolution", request, false);
        program.define("CHANNELS_LAST", channels_last).define("PIXELS", pixels);
        const int64_t lines = conv.batch * conv.y.output;
        Window window =
            Window::of(channels_last ? Shape{lines, conv.x.output, conv.output_channels}
                                     : Shape{conv.output_channels, lines, conv.x.output});
        window[channels_last ? 1 : 0].step = pixels;
        configure(program, window, "direct");
    }
};

class CLDepthwiseConvolutionLayerKernel final : public CLConvolutionKernel {
public:
    CLDepthwiseConvolutionLayerKernel(CLContext& context, const Request& request,
                                      const SlidingWindow& conv, int64_t pixels)
        : CLConvolutionKernel(context, request, conv,
                              {conv, runs(conv, pixels), ceil_div(conv.input_channels, 4)}) {
        CLProgram program = program_for("depthwise", request, conv.input_channels % 4 == 0);
        program.define("PIXELS", pixels).define("APART", apart(conv));
        if (is_common(conv)) {
            program.define("SIDE", conv.x.kernel).define("STRIDE", conv.x.stride);
            program.define("ROWS_AT_ONCE", conv.x.kernel * pixels <= 12 ? conv.x.kernel : 1);
        }
        configure(program, Window::flat(items(conv, pixels)), "depthwise");
    }

    /// These kernels get code of their own.
    static bool is_common(const SlidingWindow& conv) {
        return conv.x.kernel == conv.y.kernel && conv.x.kernel <= 7 && conv.x.stride <= 2 &&
               (conv.x.dilation == 1 || conv.x.stride == 1) && conv.x.input * conv.y.input > 0;
    }

    static int64_t apart(const SlidingWindow& conv) {
        return is_common(conv) ? conv.x.dilation : 1;
    }

    static int64_t runs(const SlidingWindow& conv, int64_t pixels) {
        return ceil_div(conv.x.output, pixels * apart(conv)) * apart(conv);
    }

    static int64_t items(const SlidingWindow& conv, int64_t pixels) {
        return conv.batch * conv.y.output * runs(conv, pixels) * ceil_div(conv.input_channels, 4);
    }
};

template <class Specific, class... More>
Variant variant_of(std::string name, CLContext& context, const Request& request,
                   const SlidingWindow& conv, More... more) {
    return {std::move(name), [&context, &request, conv, more...] {
                auto kernel = std::make_unique<Specific>(context, request, conv, more...);
                Pipeline pipeline(context.backend, request);
                pipeline.add_output(std::move(kernel), with_packed_weights(pipeline, request));
                return pipeline.finish();
            }};
}

/// More pixels for a work-item mean fewer loads, as long as there are work-items enough to fill the
/// device.
Variants depthwise_variants(CLContext& context, const Request& request, const SlidingWindow& conv) {
    using Depthwise = CLDepthwiseConvolutionLayerKernel;
    const int64_t enough = int64_t{context.options.compute_units} * context.tuning.busy_items;
    std::vector<int64_t> choices =
        Depthwise::is_common(conv) ? std::vector<int64_t>{7, 4, 2, 1} : std::vector<int64_t>{1};
    std::ranges::stable_partition(choices, [&](int64_t pixels) {
        const bool is_short =
            pixels * conv.x.stride <= 4 || (conv.x.kernel >= 5 && conv.x.stride == 1 &&
                                            conv.x.output % (pixels * conv.x.dilation) == 0);
        return pixels == 1 || (is_short && Depthwise::items(conv, pixels) >= enough);
    });
    Variants variants;
    for (const int64_t pixels : choices) {
        variants.push_back(variant_of<Depthwise>(fmt::format("depthwise {}", pixels), context,
                                                 request, conv, pixels));
    }
    return variants;
}

bool suits_matrix_unit(const CLContext& context, const Request& request,
                       const SlidingWindow& conv) {
    return context.matrix_unit->fragment_for(request) &&
           context.matrix_unit->suits(request, convolution_problem(request, conv));
}

Variants dense_variants(CLContext& context, const Request& request, const SlidingWindow& conv) {
    Variants variants = gemm_variants(context, request, convolution_problem(request, conv));
    if (has_winograd(request, conv)) {
        const auto place = context.matrix_unit->fragment_for(request)
                               ? variants.end()
                               : variants.begin() + (winograd_wins(request, conv) ? 0 : 1);
        variants.insert(place, {"winograd", [&context, &request, conv] {
                                    return winograd_kernel(context, request, conv);
                                }});
    }
    return variants;
}

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Conv& op) {
    const SlidingWindow conv = op.geometry(request.inputs);
    const bool integers = is_integer(request.inputs[0].dtype);
    Variants variants;
    if (op.options.layout == Layout::channels_first) {
        variants = {{"channels last",
                     [&] { return prepare_through_channels_last(context.backend, request); }}};
    } else if (is_depthwise(conv) && !integers) {
        variants = depthwise_variants(context, request, conv);
    } else if (gemm_k_of(conv) > 0) {
        variants = dense_variants(context, request, conv);
    }

    if (integers) {
        return variants;
    }
    // With few outputs in a group, a GEMM's tiles are mostly empty. With a small K, two transposes
    // cost more than the convolution does.
    const bool few_outputs = conv.output_channels / conv.groups < 8;
    const bool direct_wins =
        op.options.layout == Layout::channels_first
            ? few_outputs || gemm_k_of(conv) <= 32
            : few_outputs && !is_depthwise(conv) && !suits_matrix_unit(context, request, conv);
    variants.insert(direct_wins ? variants.begin() : variants.end(),
                    variant_of<CLDirectConvolutionLayerKernel>("direct", context, request, conv));
    return variants;
}

}  // namespace tandem::opencl
