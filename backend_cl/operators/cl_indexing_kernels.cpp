#include <numeric>

#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {

KernelPtr op_kernel(CLContext& context, const Request& request, const Gather& op) {
    const GatherGeometry g = op.geometry(request.inputs);
    const size_t element = size_of(request.output.dtype);
    const int64_t lanes =
        op.elementwise ? 1 : std::gcd(g.inner, static_cast<int64_t>(16 / element));
    const cl_long4 sizes{
        {g.length, g.inner / lanes, g.count, request.output.shape.count() / lanes}};

    CLProgram program = program_for("gather", request);
    program.define("WORD", word_type(lanes * element)).define("ELEMENTWISE", op.elementwise);
    return simple_kernel(context, program, {sizes.s[3]},
                         [sizes](ArgumentBinder& bind, const Arguments& a) {
                             const cl_int reports = a.fault.buffer != nullptr ? 1 : 0;
                             bind(a.inputs[0], a.inputs[1], a.output,
                                  reports != 0 ? a.fault : a.output, reports, sizes);
                         });
}

KernelPtr op_kernel(CLContext& context, const Request& request, const Resample& op) {
    const GatherGeometry g = op.geometry(request.inputs);
    const cl_long4 sizes{{g.length, g.inner, g.count, request.output.shape.count()}};
    const cl_long taps = request.inputs[1].shape[1];
    const bool aligned = g.inner % 4 == 0;

    CLProgram program = program_for("resample", request);
    program.define("STORED", request.output.dtype).define("ALIGNED", aligned);
    return simple_kernel(context, program, {sizes.s[3] / (aligned ? 4 : 1)},
                         [=](ArgumentBinder& bind, const Arguments& a) {
                             bind(a.inputs[0], a.inputs[1], a.inputs[2], a.output, sizes, taps);
                         });
}

KernelPtr op_kernel(CLContext& context, const Request& request, const Scatter& op) {
    const std::optional<BinaryKind> combine = op.combine;
    const DType dtype = request.output.dtype;
    const int64_t count = request.inputs[2].shape[0];
    const cl_long4 sizes{{request.output.shape[1], count, request.output.shape.count(), 0}};

    CLProgram program = program_for("scatter", request);
    define_arithmetic(program, combine ? dtype : bits_type(dtype));
    program.define("FORMULA",
                   fmt::format("formula_{}", combine ? facts_of(*combine).name : "replace"));
    KernelPtr kernel = simple_kernel(
        context, program, {sizes.s[2]}, [sizes](ArgumentBinder& bind, const Arguments& a) {
            bind(a.inputs[0], a.inputs[1], a.inputs[2], a.inputs[3], a.output, sizes);
        });

    Pipeline pipeline(context.backend, request);
    pipeline.add_output(std::move(kernel), {0, 1, 2, pipeline.add(ArgSort{false, count}, {1})});
    return pipeline.finish();
}

KernelPtr op_kernel(CLContext& context, const Request& request, const ArgSort& op) {
    constexpr int64_t ways = 16;
    const TensorType& values = request.inputs[0];
    const int64_t length = values.shape[-1];
    const SortKey key(values.dtype);
    const cl_ulong4 form{{key.sign, key.infinity, op.descending ? ~cl_ulong{0} : 0, 0}};

    CLProgram program = program_for("sort", request);
    program.define("WORD", type_name(bits_type(values.dtype))).define("WAYS", ways);
    Pipeline pipeline(context.backend, request);
    Pipeline::Slot runs = 0;  // The first pass does not read them.
    for (int64_t run = 1;; run *= ways) {
        const bool last = run * ways >= length;
        const cl_long4 sizes{{length, run, last ? op.keep : length, values.shape.count()}};
        KernelPtr pass = simple_kernel(context, program, {sizes.s[3]},
                                       [=](ArgumentBinder& bind, const Arguments& a) {
                                           bind(a.inputs[0], a.inputs[1], a.output, sizes, form);
                                       });
        if (last) {
            pipeline.add_output(std::move(pass), {0, runs});
            return pipeline.finish();
        }
        runs = pipeline.add(std::move(pass), {0, runs}, {DType::i64, values.shape});
    }
}

Variants op_variants(CLContext& context, const Request& request, const NonMaxSuppression& op) {
    return by_group_size(context.tuning.group_items, [&](size_t items) {
        const cl_long2 sizes{{request.output.shape[1], op.most}};
        CLProgram program = program_for("suppress", request);
        program.define("ITEMS", items);
        return simple_kernel(context, program,
                             {request.output.shape[0] * static_cast<int64_t>(items), items},
                             [sizes, limit = op.overlap](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.inputs[1], a.output, sizes, limit);
                             });
    });
}

}  // namespace tandem::opencl
