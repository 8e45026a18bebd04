#include "fusion/hooks.hpp"
#include "operators/definitions.hpp"
#include "operators/variants.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

class CLPoolingLayerKernel final : public CLKernel {
public:
    CLPoolingLayerKernel(CLContext& context, const Request& request, const Pool& op,
                         const SlidingWindow& window, int64_t lanes)
        : CLKernel(context),
          geometry_(window, window.x.output, window.input_channels / lanes),
          count_padding_(op.options.count_include_pad ? 1 : 0) {
        const bool average = op.kind == PoolKind::average;
        CLProgram program = CLProgram::built_in("pool");
        define_reduction(program, average ? ReduceKind::sum : ReduceKind::max,
                         request.output.dtype);
        define_index(program, request);
        program.define("LANES", lanes).define("ELEMENT_T", type_name(request.output.dtype));
        const size_t bytes = lanes * size_of(request.output.dtype);
        program.define("WORDS_T", bytes == 32 ? "uint8" : word_type(bytes));
        if (window.x.kernel == window.y.kernel && window.x.kernel <= 3 &&
            request.inputs[0].shape.count() > 0) {
            program.define("SIDE", window.x.kernel);
        }
        if (average) {
            program.define("AVERAGE");
        }
        add_hooks(program, request, {.stores = true});
        configure(program, Window::flat(request.output.shape.count(), lanes), "pool");
    }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        set_arguments(arguments.inputs[0], arguments.output, geometry_, count_padding_);
        enqueue(queue, *this, window);
    }

    SlidingArguments geometry_;
    cl_int count_padding_;
};

/// A hook takes quads.
int64_t lanes_for(const Request& request) {
    const auto widest = static_cast<int64_t>(16 / size_of(request.output.dtype));
    const int64_t channels = request.output.shape[-1];
    const bool is_large = request.output.shape.count() >= 1 << 20;
    return is_large && widest > 4 && channels % widest == 0 && request.fused_steps == nullptr
               ? widest
           : channels % 4 == 0 ? 4
                               : 1;
}

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Pool& op) {
    return {{"pool", [&]() -> KernelPtr {
                 if (op.options.layout == Layout::channels_first) {
                     return prepare_through_channels_last(context.backend, request);
                 }
                 return std::make_unique<CLPoolingLayerKernel>(
                     context, request, op, op.geometry(request.inputs), lanes_for(request));
             }}};
}

}  // namespace tandem::opencl
