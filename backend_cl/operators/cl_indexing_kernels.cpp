#include <numeric>

#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

/// The argument of sort_key.h.
cl_ulong4 key_form(DType dtype, bool descending) {
    const SortKey key(dtype);
    return {{key.sign, key.infinity, descending ? ~cl_ulong{0} : 0, 0}};
}

}  // namespace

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
    const cl_ulong4 form = key_form(values.dtype, op.descending);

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

Variants op_variants(CLContext& context, const Request& request, const ArgBest& op) {
    const GatherGeometry g = op.geometry(request.inputs);
    const int64_t outputs = request.output.shape.count();
    const DType dtype = request.inputs[0].dtype;
    const cl_long4 sizes{{g.length, g.inner, g.count, outputs}};
    const cl_long4 window{{op.taps, op.start, op.stride, op.dilation}};
    const cl_ulong4 form = key_form(dtype, op.greatest);
    // Work-items share a window if its taps are neighbours, or there are too few windows.
    const bool shares = op.taps >= 64 && (g.inner == 1 || outputs < 4096);
    const size_t usual = context.tuning.group_items;
    const size_t largest = shares && op.taps >= 16384 && usual >= 256 ? 1024 : usual;
    return by_group_size(largest, [=, &context, &request](size_t group) {
        const size_t items = !shares ? 1 : op.taps < 1024 ? std::min<size_t>(group, 32) : group;
        CLProgram program = program_for("best", request);
        program.define("WORD", type_name(bits_type(dtype)));
        program.define("ITEMS", items).define("GROUP", group);
        return simple_kernel(context, program, {outputs * static_cast<int64_t>(items), group},
                             [=](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.output, sizes, window, form);
                             });
    });
}

Variants op_variants(CLContext& context, const Request& request, const NonMaxSuppression& op) {
    return by_group_size(context.tuning.group_items, [&](size_t items) {
        const Shape& scores = request.inputs[1].shape;
        const cl_long4 sizes{{scores[1], scores[2], op.most, 0}};
        const cl_float2 limits{{op.overlap, op.lowest}};
        CLProgram program = program_for("suppress", request);
        program.define("ITEMS", items);
        KernelPtr kernel = simple_kernel(
            context, program, {scores[0] * scores[1] * static_cast<int64_t>(items), items},
            [=](ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0], a.inputs[1], a.inputs[2], a.output, sizes, limits);
            });
        Pipeline pipeline(context.backend, request);
        pipeline.add_output(std::move(kernel), {0, 1, pipeline.add(ArgSort{true, scores[2]}, {1})});
        return pipeline.finish();
    });
}

KernelPtr op_kernel(CLContext& context, const Request& request, const RoiAlign& op) {
    const Shape& shape = request.inputs[0].shape;
    const cl_long4 images{{shape[0], shape[1], shape[2], shape[3]}};
    const cl_long4 sizes{{op.height, op.width, request.output.shape.count(), 0}};
    CLProgram program = program_for("roi_align", request);
    define_arithmetic(program, request.output.dtype);
    program.define("GREATEST", op.greatest);
    return simple_kernel(context, program, {.items = sizes.s[2], .item_cost = 256},
                         [=](ArgumentBinder& bind, const Arguments& a) {
                             bind(a.inputs[0], a.inputs[1], a.inputs[2], a.output, images, sizes);
                         });
}

}  // namespace tandem::opencl
