#include "fusion/hooks.hpp"
#include "operators/definitions.hpp"
#include "operators/variants.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

class CLPoolingLayerKernel final : public CLKernel {
public:
    CLPoolingLayerKernel(CLContext& context, const Request& request, const Pool& op)
        : CLKernel(context),
          geometry_(op.geometry(request.inputs)),
          count_padding_(op.options.count_include_pad ? 1 : 0) {
        const bool average = op.kind == PoolKind::average;
        const int64_t lanes = request.output.shape[-1] % 4 == 0 ? 4 : 1;
        CLProgram program = CLProgram::built_in("pool");
        define_reduction(program, average ? ReduceKind::sum : ReduceKind::max,
                         request.output.dtype);
        define_index(program, request);
        program.define("LANES", lanes).define("ELEMENT_T", type_name(request.output.dtype));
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

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Pool& op) {
    return {{"pool", [&]() -> KernelPtr {
                 if (op.options.layout == Layout::channels_first) {
                     return prepare_through_channels_last(context.backend, request);
                 }
                 return std::make_unique<CLPoolingLayerKernel>(context, request, op);
             }}};
}

}  // namespace tandem::opencl
