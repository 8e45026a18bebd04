#include <bit>

#include "fusion/hooks.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "operators/extensions.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

class GroupNormBuilder {
public:
    GroupNormBuilder(CLContext& context, const Request& request, size_t items)
        : context_(context),
          request_(request),
          op_(std::get<GroupNorm>(request.op)),
          g_(GroupNorm::geometry(request.output.shape)),
          items_(static_cast<int64_t>(items)),
          quads_(ceil_div(g_.inner, 4)),
          width_(g_.inner / op_.groups),
          lanes_(width_ % 4 == 0 ? 4 : 1),
          packets_(g_.length * width_ / lanes_) {}

    /// Reading a group at a time wins if its runs of channels are long, or the tensor is small.
    bool suits_groups() const {
        const int64_t bytes = width_ * static_cast<int64_t>(size_of(request_.output.dtype));
        const int small = lanes_ == 1 ? 19 : bytes < 16 ? 21 : bytes < 32 ? 22 : 30;
        return request_.output.shape.count() <= int64_t{1} << small &&
               packets_ <= 32 * items_ * items_;
    }

    KernelPtr by_groups() const {
        const int64_t needed = ceil_div(packets_, items_);
        if (needed <= 16) {
            return group_stage(needed <= 2 ? 2 : std::bit_ceil<size_t>(needed), Stage::whole);
        }
        constexpr int64_t held = 8;
        Pipeline pipeline(context_.backend, request_);
        Pipeline::Slots slots = pipeline.inputs();
        slots.push_back(
            pipeline.add(group_stage(held, Stage::measures), {0},
                         {DType::f32, {g_.outer * op_.groups, ceil_div(needed, held), 2}}));
        pipeline.add_output(group_stage(held, Stage::merges), slots);
        return pipeline.finish();
    }

    KernelPtr by_channels() const {
        const int64_t enough = int64_t{context_.options.compute_units} * context_.tuning.busy_items;
        const int64_t pixels =
            8 * std::clamp<int64_t>(g_.outer * g_.length * quads_ / (32 * enough), 2, 8);
        const int64_t parts = ceil_div(g_.length, pixels);
        const cl_int4 sizes{{narrow(g_.length), narrow(g_.inner), narrow(pixels), narrow(parts)}};
        Pipeline pipeline(context_.backend, request_);
        const Pipeline::Slot moments =
            pipeline.add(measuring(sizes), {0}, {DType::f32, {g_.outer, parts, 2, g_.inner}});
        Pipeline::Slots slots = pipeline.inputs();
        slots.push_back(
            pipeline.add(statistics(sizes), {moments}, {DType::f32, {g_.outer, 2, g_.inner}}));
        pipeline.add_output(scaling(sizes), slots);
        return pipeline.finish();
    }

private:
    enum class Stage { whole, measures, merges };

    CLProgram program_named(const std::string& name) const {
        CLProgram program = CLProgram::built_in(name);
        define_index(program, 2 * request_.output.shape.count() + 4096 * g_.inner);
        return program.define("STORED", request_.output.dtype);
    }

    /// The parts' moments follow the request's inputs.
    KernelPtr group_stage(int64_t held, Stage stage) const {
        const bool measures = stage == Stage::measures;
        const SplitEpilogue epilogue(measures ? Epilogue{} : request_.epilogue);
        const int64_t parts = ceil_div(packets_, held * items_);
        const cl_int4 sizes{
            {narrow(g_.length), narrow(g_.inner), narrow(op_.groups), narrow(parts)}};
        CLProgram program = program_named("group_norm");
        define_rows(context_, program, items_, items_);
        program.define("HELD", held).define("LANES", lanes_);
        program.define("MEASURES", measures).define("MERGES", stage == Stage::merges);
        define_epilogue(program, epilogue, request_.inputs, request_.output.dtype, lanes_ == 4);
        add_hooks(program, request_, {.stores = !measures, .stores_quads = lanes_ == 4});
        return simple_kernel(
            context_, program,
            {g_.outer * op_.groups * parts * items_, static_cast<size_t>(items_)},
            [=, epsilon = op_.epsilon, by_packets = reciprocal_of(width_ / lanes_)](
                ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0],
                     measures                 ? a.output
                     : stage == Stage::merges ? a.inputs.back()
                                              : Place{},
                     measures ? Place{} : a.output, sizes, by_packets, epsilon,
                     EpilogueArguments{epilogue, a.inputs});
            });
    }

    KernelPtr measuring(const cl_int4& sizes) const {
        const cl_long items = g_.outer * sizes.s[3] * quads_;
        return simple_kernel(context_,
                             program_named("group_moments").define("ALIGNED", g_.inner % 4 == 0),
                             {items}, [=](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.output, sizes, items);
                             });
    }

    KernelPtr statistics(const cl_int4& sizes) const {
        const int64_t items = std::min(items_, sizes.s[3] * width_ <= 256 ? 32 : items_);
        CLProgram program = program_named("group_statistics");
        define_rows(context_, program, items, items);
        return simple_kernel(context_, program,
                             {g_.outer * op_.groups * items, static_cast<size_t>(items)},
                             [=, op = op_](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.output, sizes, narrow(op.groups), op.epsilon);
                             });
    }

    /// The statistics follow the request's inputs.
    KernelPtr scaling(const cl_int4& sizes) const {
        const SplitEpilogue epilogue(request_.epilogue);
        const cl_long items = g_.outer * g_.length * quads_;
        const cl_int8 reciprocals = reciprocals_of({quads_, g_.length});
        CLProgram program = program_named("group_scale");
        define_epilogue(program, epilogue, request_.inputs, request_.output.dtype,
                        g_.inner % 4 == 0);
        add_hooks(program, request_, {.stores = true});
        return simple_kernel(context_, program, {items},
                             [=](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.inputs.back(), a.output, sizes, reciprocals,
                                      items, EpilogueArguments{epilogue, a.inputs});
                             });
    }

    CLContext& context_;
    const Request& request_;
    GroupNorm op_;
    ReduceGeometry g_;
    int64_t items_;
    int64_t quads_;
    int64_t width_;
    int64_t lanes_;
    int64_t packets_;  ///< In one group of an image.
};

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const GroupNorm&) {
    Variants variants;
    for (size_t items = context.tuning.group_items; items > 0; items /= 4) {
        const GroupNormBuilder builder(context, request, items);
        if (builder.suits_groups()) {
            variants.push_back(
                {fmt::format("{} items", items), [=] { return builder.by_groups(); }});
        }
        variants.push_back(
            {fmt::format("by channels, {} items", items), [=] { return builder.by_channels(); }});
    }
    return variants;
}

}  // namespace tandem::opencl
