#include "operators/cl_gemm_kernel.hpp"

namespace tandem::opencl {
namespace {

/// What the direct and depthwise kernels share: their arguments.
class CLConvolutionKernel : public ICLKernel {
public:
    /// An item makes four outputs, and with no tiles each term costs several loads.
    int64_t item_cost() const override { return 16 * depth_; }

protected:
    CLConvolutionKernel(CLContext& context, const Request& request, const Sliding& conv)
        : ICLKernel(context),
          geometry_(conv),
          epilogue_(with_bias(request.epilogue)),
          depth_(depth_of(conv)) {}

    CLProgram program_for(const std::string& name, const Request& request, bool aligned) const {
        CLProgram program = CLProgram::built_in(name);
        define_epilogue(program, epilogue_, request.inputs, request.output.dtype, aligned);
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
    CLDirectConvolutionLayerKernel(CLContext& context, const Request& request, const Sliding& conv)
        : CLConvolutionKernel(context, request, conv) {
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
                                      const Sliding& conv)
        : CLConvolutionKernel(context, request, conv) {
        const int64_t pixels = conv.batch * conv.y.output * conv.x.output;
        configure(program_for("depthwise", request, conv.input_channels % 4 == 0),
                  Window::flat(pixels * ceil_div(conv.input_channels, 4)), "depthwise");
    }
};

/// Every kernel reads weights as [kernel y][kernel x][input channel of the group][output channel].
Pipeline::Slots with_packed_weights(Pipeline& pipeline, const Request& request) {
    Pipeline::Slots slots = pipeline.inputs();
    slots[1] = pipeline.pack(Transpose{to_outputs_last(request.output.shape.rank())}, 1);
    return slots;
}

template <class Specific>
Variant variant_of(const char* name, CLContext& context, const Request& request,
                   const Sliding& conv) {
    return {name, [&context, &request, conv] {
                auto kernel = std::make_unique<Specific>(context, request, conv);
                Pipeline pipeline(context.backend, request);
                pipeline.add_output(std::move(kernel), with_packed_weights(pipeline, request));
                return pipeline.finish();
            }};
}

/// A row of A is an output pixel, and each group is a product.
Variants implicit_gemm_variants(CLContext& context, const Request& request, const Sliding& conv) {
    const int64_t outputs = conv.output_channels / conv.groups;
    GemmProblem problem{.m = conv.batch * conv.y.output * conv.x.output,
                        .n = outputs,
                        .k = depth_of(conv),
                        .products = Window::flat(conv.groups),
                        .a = {.strides = {conv.input_channels / conv.groups}},
                        .b = {.strides = {outputs}},
                        .side_by_side = true,
                        .a_stride = conv.input_channels,
                        .b_stride = conv.output_channels,
                        .epilogue = is_float(request.inputs[0].dtype) ? with_bias(request.epilogue)
                                                                      : request.epilogue};
    if (!is_pointwise(conv)) {
        problem.convolution = conv;
    }
    return gemm_variants(context, request, problem, [&request](Pipeline& pipeline) {
        return with_packed_weights(pipeline, request);
    });
}

}  // namespace

Variants conv_variants(CLContext& context, const Request& request) {
    const auto& op = std::get<Conv>(request.op);
    const Sliding conv = op.geometry(request.inputs);
    const bool integers = is_integer(request.inputs[0].dtype);
    Variants variants;
    if (op.options.layout == Layout::channels_first) {
        variants = {{"channels last",
                     [&] { return prepare_through_channels_last(context.backend, request); }}};
    } else if (is_depthwise(conv) && !integers) {
        variants = {
            variant_of<CLDepthwiseConvolutionLayerKernel>("depthwise", context, request, conv)};
    } else if (depth_of(conv) > 0) {
        variants = implicit_gemm_variants(context, request, conv);
    }

    if (integers) {
        return variants;
    }
    // With few outputs in a group, a GEMM's tiles are mostly empty. With few terms, two transposes
    // cost more than the convolution does.
    const bool few_outputs = conv.output_channels / conv.groups < 8;
    const bool direct_wins = op.options.layout == Layout::channels_first
                                 ? few_outputs || depth_of(conv) <= 32
                                 : few_outputs && !is_depthwise(conv);
    variants.insert(direct_wins ? variants.begin() : variants.end(),
                    variant_of<CLDirectConvolutionLayerKernel>("direct", context, request, conv));
    return variants;
}

}  // namespace tandem::opencl
