// Softmax and the norms, which kernels/rows.h serves.
#include <bit>

#include "operators/cl_simple_kernel.hpp"

namespace tandem::opencl {
namespace {

Variants row_variants(CLContext& context, const Request& request, const CLProgram& bare,
                      const CLSimpleKernel::Bind& bind) {
    constexpr int64_t most_held = 16;
    const int64_t length = request.output.shape[-1];
    const int64_t rows = request.output.shape.count() / length;
    // Few sizes, so that new lengths seldom mean new programs.
    const size_t preferred = length <= 256 ? 32 : length <= 1024 ? 64 : 256;

    return by_group_size(std::min(preferred, context.tuning.group_items), [=, &context,
                                                                           &request](size_t items) {
        const int64_t quads = ceil_div(length, 4 * static_cast<int64_t>(items));
        CLProgram program = bare;
        program.define("STORED", request.output.dtype)
            .define("ALIGNED", length % 4 == 0)
            .define("ITEMS", items);
        program.define("HELD",
                       quads > most_held ? 0 : std::bit_ceil<size_t>(std::max<int64_t>(quads, 2)));
        return simple_kernel(context, program, {rows * static_cast<int64_t>(items), items}, bind);
    });
}

}  // namespace

Variants softmax_variants(CLContext& context, const Request& request) {
    const cl_long length = request.output.shape[-1];
    CLProgram program = program_for("softmax", request);
    program.define("LOG", std::get<Softmax>(request.op).log);
    return row_variants(context, request, program,
                        [length](ArgumentBinder& bind, const Arguments& a) {
                            bind(a.inputs[0], a.output, length);
                        });
}

Variants norm_variants(CLContext& context, const Request& request) {
    const Norm op = std::get<Norm>(request.op);
    const cl_long length = request.output.shape[-1];
    return row_variants(
        context, request, program_for("norm", request),
        [=](ArgumentBinder& bind, const Arguments& a) {
            // An input that is not there is never read, so any buffer stands in for it.
            const cl_int4 flags{{op.centred, a.inputs.size() > 1, a.inputs.size() > 2, 0}};
            bind(a.inputs[0], a.inputs[flags.s[1]], a.inputs.back(), a.output, length, flags,
                 op.epsilon);
        });
}

}  // namespace tandem::opencl
