#include <bit>
#include <utility>

#include "fusion/hooks.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "operators/extensions.hpp"
#include "reduce_stages.hpp"

namespace tandem::opencl {
namespace {

int64_t chunk_for(const ReduceGeometry& geometry) { return geometry.inner == 1 ? 8192 : 512; }

/// How many work-items share a result, or a packet of them.
size_t sharers_of(const ReduceStage& stage, size_t largest_group) {
    const int64_t terms = std::min(stage.length, stage.chunk);
    if (stage.inner == 1) {
        return terms <= 4 ? 1 : items_for_row(terms, largest_group);
    }
    constexpr size_t least_across = 8;
    return std::clamp<size_t>(largest_group / least_across, 1,
                              terms <= 8    ? 1
                              : terms <= 64 ? 8
                                            : 32);
}

KernelPtr stage_kernel(CLContext& context, const ReduceStage& stage, const Request* hooked,
                       size_t largest_group) {
    const bool along = stage.inner == 1;
    const bool takes_quads =
        widened(stage.dtype) == DType::f32 && (along ? stage.length : stage.inner) % 4 == 0;
    const size_t items = sharers_of(stage, largest_group);
    const size_t group =
        items == 1 ? 1 : std::clamp<size_t>(along ? 128 : 256, items, largest_group);
    const cl_long results = stage.outer * stage.parts * stage.inner;
    const auto across = static_cast<int64_t>(group / items);
    const int64_t groups = ceil_div(results / (takes_quads && !along ? 4 : 1), across);

    CLProgram program = CLProgram::built_in("reduce");
    define_reduction(program, stage.kind, widened(stage.dtype));
    const auto kind_of = [](DType dtype) { return is_16_bit_float(dtype) ? dtype : DType::f32; };
    program.define("SOURCE_T", type_name(stage.dtype)).define("FROM", kind_of(stage.dtype));
    program.define("TARGET_T", type_name(stage.result)).define("TO", kind_of(stage.result));
    program.define("ALONG", along).define("LANES", takes_quads ? 4 : 1);
    define_rows(context, program, items, group);
    program.define("IN_PARTS", stage.parts > 1).define("AT_ONCE", hooked ? 4 : 8);
    define_index(program, std::max(groups * static_cast<int64_t>(group),
                                   stage.outer * stage.length * stage.inner));
    if (hooked != nullptr) {
        add_hooks(program, *hooked, {.loads = true});
    }
    const cl_long4 sizes{{stage.length, stage.inner, stage.chunk, stage.parts}};
    return simple_kernel(
        context, program, {groups * static_cast<int64_t>(group), items == 1 ? 0 : group},
        [=, divisor = cl_long{stage.divisor}](ArgumentBinder& bind, const Arguments& a) {
            bind(a.inputs[0], a.output, sizes, results, divisor);
        },
        along ? "reduce rows" : "reduce columns");
}

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Reduce&) {
    return by_group_size(context.tuning.group_items, [&](size_t items) {
        const Request* hooked = has_load_hook(request) ? &request : nullptr;
        return prepare_reduce_stages(
            context.backend, request, chunk_for, [&](const ReduceStage& stage) {
                return stage_kernel(context, stage, std::exchange(hooked, nullptr), items);
            });
    });
}

}  // namespace tandem::opencl
