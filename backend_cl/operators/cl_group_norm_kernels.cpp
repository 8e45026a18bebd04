#include "fusion/hooks.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

class GroupNormBuilder {
public:
    GroupNormBuilder(CLContext& context, const Request& request)
        : context_(context),
          request_(request),
          op_(std::get<GroupNorm>(request.op)),
          g_(GroupNorm::geometry(request.output.shape)),
          quads_(ceil_div(g_.inner, 4)) {}

    /// A work-group for each group wins while it has little to read, or the tensor is small enough
    /// for short runs of channels not to matter.
    bool is_small() const {
        const int64_t width = g_.inner / op_.groups;
        return g_.length * width <= 64 * static_cast<int64_t>(context_.tuning.group_items) &&
               request_.output.shape.count() <= (width >= 8 ? 1 << 21 : 1 << 18);
    }

    KernelPtr in_one_launch(size_t items) const { return statistics(1, items, request_.epilogue); }

    KernelPtr in_parts(size_t items) const {
        const int64_t enough = int64_t{context_.options.compute_units} * context_.tuning.busy_items;
        const int64_t pixels =
            std::clamp<int64_t>(g_.outer * g_.length * quads_ / (2 * enough), 16, 128);
        const int64_t parts = ceil_div(g_.length, pixels);
        Pipeline pipeline(context_.backend, request_);
        const Pipeline::Slot moments =
            pipeline.add(measuring(pixels), {0}, {DType::f32, {g_.outer, parts, 2, g_.inner}});
        Pipeline::Slots slots = pipeline.inputs();
        slots.push_back(pipeline.add(statistics(pixels, items, {}), {moments},
                                     {DType::f32, {g_.outer, 2, g_.inner}}));
        pipeline.add_output(scaling(), slots);
        return pipeline.finish();
    }

private:
    cl_int4 sizes_for(int64_t pixels) const {
        return {{narrow(g_.length), narrow(g_.inner), narrow(pixels),
                 narrow(ceil_div(g_.length, pixels))}};
    }

    CLProgram program_named(const std::string& name) const {
        CLProgram program = CLProgram::built_in(name);
        define_index(program, 2 * request_.output.shape.count());
        return program.define("STORED", request_.output.dtype);
    }

    KernelPtr measuring(int64_t pixels) const {
        const cl_int4 sizes = sizes_for(pixels);
        const cl_long items = g_.outer * sizes.s[3] * quads_;
        return simple_kernel(context_,
                             program_named("group_moments").define("ALIGNED", g_.inner % 4 == 0),
                             {items}, [=](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.output, sizes, items);
                             });
    }

    KernelPtr statistics(int64_t pixels, size_t items, const Epilogue& steps) const {
        const SplitEpilogue epilogue(steps);
        CLProgram program = program_named("group_norm");
        program.define("IN_PARTS", pixels > 1).define("ITEMS", items);
        define_epilogue(program, epilogue, request_.inputs, request_.output.dtype, false);
        add_hooks(program, request_, {.stores = pixels == 1, .stores_quads = false});
        return simple_kernel(
            context_, program, {g_.outer * op_.groups * static_cast<int64_t>(items), items},
            [=, op = op_, sizes = sizes_for(pixels)](ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0], a.output, sizes, narrow(op.groups), op.epsilon,
                     EpilogueArguments{epilogue, a.inputs});
            });
    }

    /// The statistics follow the request's inputs.
    KernelPtr scaling() const {
        const SplitEpilogue epilogue(request_.epilogue);
        const cl_long items = g_.outer * g_.length * quads_;
        CLProgram program = program_named("group_scale");
        define_epilogue(program, epilogue, request_.inputs, request_.output.dtype,
                        g_.inner % 4 == 0);
        add_hooks(program, request_, {.stores = true});
        return simple_kernel(context_, program, {items},
                             [=, sizes = sizes_for(1)](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.inputs.back(), a.output, sizes, items,
                                      EpilogueArguments{epilogue, a.inputs});
                             });
    }

    CLContext& context_;
    const Request& request_;
    GroupNorm op_;
    ReduceGeometry g_;
    int64_t quads_;
};

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const GroupNorm&) {
    const GroupNormBuilder builder(context, request);
    Variants variants;
    for (size_t items = context.tuning.group_items; items > 0; items /= 4) {
        if (builder.is_small()) {
            variants.push_back(
                {fmt::format("{} items", items), [=] { return builder.in_one_launch(items); }});
        }
        variants.push_back(
            {fmt::format("in parts, {} items", items), [=] { return builder.in_parts(items); }});
    }
    return variants;
}

}  // namespace tandem::opencl
