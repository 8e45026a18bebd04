// Softmax and the norms, which kernels/rows.h serves.
#include <bit>

#include "fusion/hooks.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "operators/extensions.hpp"

namespace tandem::opencl {
namespace {

Variants row_variants(CLContext& context, const Request& request, const CLProgram& bare,
                      const BindArguments& bind) {
    constexpr int64_t most_held = 16;
    const int64_t length = request.output.shape[-1];
    const int64_t rows = request.output.shape.count() / length;
    return by_group_size(context.tuning.group_items, [=, &context, &request](size_t largest) {
        CLProgram program = bare;
        const size_t items = items_for_row(length, largest);
        const size_t group = std::clamp<size_t>(128, items, largest);
        const int64_t quads = ceil_div(length, 4 * static_cast<int64_t>(items));
        define_rows(context, program, items, group);
        // Weights fix a row's length. Without them, a program serves many lengths.
        const bool is_fixed = request.own_inputs().size() > 1;
        const size_t held =
            is_fixed ? quads
                     : std::bit_ceil<size_t>(std::max<int64_t>(quads, length <= 32 ? 2 : 4));
        program.define("STORED", request.output.dtype).define("HELD", quads > most_held ? 0 : held);
        program.define("ALWAYS_ALIGNED",
                       (is_fixed || request.fused_steps != nullptr) && length % 4 == 0);
        add_hooks(program, request, {.loads = true, .stores = true});
        return simple_kernel(context, program, {rows * static_cast<int64_t>(items), group}, bind);
    });
}

cl_long2 sizes_of(const Shape& rows) { return {{rows[-1], rows.count() / rows[-1]}}; }

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Softmax& op) {
    const cl_long2 sizes = sizes_of(request.output.shape);
    CLProgram program = program_for("softmax", request);
    program.define("LOG", op.log);
    return row_variants(
        context, request, program,
        [sizes](ArgumentBinder& bind, const Arguments& a) { bind(a.inputs[0], a.output, sizes); });
}

Variants op_variants(CLContext& context, const Request& request, const Norm& op) {
    const cl_long2 sizes = sizes_of(request.output.shape);
    return row_variants(
        context, request, program_for("norm", request),
        [=](ArgumentBinder& bind, const Arguments& a) {
            // An input that is not there is never read, so any buffer stands in for it.
            const cl_int4 flags{{op.centred, a.inputs.size() > 1, a.inputs.size() > 2, 0}};
            bind(a.inputs[0], a.inputs[flags.s[1]], a.inputs.back(), a.output, sizes, flags,
                 op.epsilon);
        });
}

}  // namespace tandem::opencl
