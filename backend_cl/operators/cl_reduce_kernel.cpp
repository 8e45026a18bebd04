#include <bit>
#include <cmath>

#include "operators/definitions.hpp"
#include "operators/variants.hpp"
#include "reduce_stages.hpp"

namespace tandem::opencl {
namespace {

/// Long contiguous rows take a work-group each. For anything else, neighbouring work-items are the
/// ones that read neighbouring elements.
bool takes_groups(const ReduceGeometry& geometry) {
    return geometry.inner == 1 && geometry.length > 32;
}

int64_t chunk_for(const ReduceGeometry& geometry) {
    if (takes_groups(geometry)) {
        return 8192;
    }
    // Two even stages where one would leave a work-item too long a chain.
    const auto root = static_cast<int64_t>(std::sqrt(static_cast<double>(geometry.length))) + 1;
    return geometry.length <= 64 ? 64 : std::min<int64_t>(root, 256);
}

class CLReduceKernel final : public CLKernel {
public:
    CLReduceKernel(CLContext& context, const ReduceStage& stage, size_t largest_group)
        : CLKernel(context), stage_(stage), results_(stage.outer * stage.parts * stage.inner) {
        CLProgram program = CLProgram::built_in("reduce");
        define_reduction(program, stage.kind, widened(stage.dtype));
        const auto kind_of = [](DType dtype) {
            return is_16_bit_float(dtype) ? dtype : DType::f32;
        };
        program.define("SOURCE_T", type_name(stage.dtype)).define("FROM", kind_of(stage.dtype));
        program.define("TARGET_T", type_name(stage.result)).define("TO", kind_of(stage.result));
        define_index(program, std::max(results_, stage.outer * stage.length * stage.inner));
        if (takes_groups(stage)) {
            const RowMapping mapping(program, stage.length, largest_group);
            configure(program, Window::flat(results_ * mapping.items), "reduce rows",
                      mapping.group);
        } else {
            configure(program, Window::flat(results_), "reduce columns");
        }
    }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        set_arguments(arguments.inputs[0], arguments.output,
                      cl_long4{{stage_.length, stage_.inner, stage_.chunk, stage_.parts}}, results_,
                      cl_long{stage_.divisor});
        enqueue(queue, *this, window);
    }

    ReduceStage stage_;
    cl_long results_;
};

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Reduce& op) {
    const bool groups = takes_groups(op.geometry(request.inputs[0].shape));
    const auto build = [&](size_t items) {
        return prepare_reduce_stages(
            context.backend, request, chunk_for, [&](const ReduceStage& stage) {
                return std::make_unique<CLReduceKernel>(context, stage, items);
            });
    };
    return groups ? by_group_size(context.tuning.group_items, build)
                  : Variants{{"columns", [build] { return build(1); }}};
}

}  // namespace tandem::opencl
