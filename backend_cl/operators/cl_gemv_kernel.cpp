#include "fusion/hooks.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "operators/gemm_problem.hpp"

namespace tandem::opencl {
namespace {

/// The parameters of kernels/gemv.cl.
struct GemvGroup {
    int64_t items;
    int64_t quads;

    int64_t count(const GemmProblem& problem) const {
        return ceil_div(problem.n, 4 * quads) * problem.m * problem.batch.steps();
    }
};

KernelPtr build(CLContext& context, const Request& request, const GemmProblem& problem,
                const GemvGroup& group) {
    const SplitEpilogue epilogue(problem.epilogue);
    CLProgram program = program_for("gemv", request);
    program.define("ITEMS", group.items).define("QUADS", group.quads);
    program.define("A_ALIGNED", problem.a_aligned(4)).define("B_ALIGNED", problem.b_aligned(4));
    program.define("B_TRANSPOSED", problem.b_transposed);
    define_epilogue(program, epilogue, request.inputs, request.output.dtype, problem.n % 4 == 0);
    add_hooks(program, request, {.stores = true, .stores_quads = problem.n % 4 == 0});

    const GemmArguments operands(request, problem, problem.k, 1);
    const CLSimpleKernel::Geometry launch{narrow(group.count(problem)) * group.items,
                                          static_cast<size_t>(group.items),
                                          16 * problem.k / group.items};
    Pipeline pipeline(context.backend, request);
    KernelPtr kernel =
        simple_kernel(context, program, launch, [=](ArgumentBinder& bind, const Arguments& a) {
            operands.bind(bind, a);
            bind(EpilogueArguments{epilogue, a.inputs});
        });
    pipeline.add_output(std::move(kernel), with_packed_weights(pipeline, request));
    return pipeline.finish();
}

}  // namespace

Variants gemv_variants(CLContext& context, const Request& request, const GemmProblem& problem) {
    if (problem.m > context.tuning.gemv_rows || problem.convolution || has_load_hook(request) ||
        !is_float(request.inputs[0].dtype)) {
        return {};
    }
    // Along a row of B, a work-group reads whole cache lines if that leaves enough work-groups.
    const auto items = static_cast<int64_t>(context.tuning.group_items);
    std::vector<GemvGroup> groups{{items, 8}, {items, 2}};
    if (problem.b_transposed) {
        groups = {{items, 1}, {items, 8}};
    }
    if (problem.b_transposed
            ? problem.k <= items
            : problem.k > items / 2 && groups[0].count(problem) < context.options.compute_units) {
        std::swap(groups[0], groups[1]);
    }
    Variants variants;
    for (const GemvGroup& group : groups) {
        variants.push_back(
            {fmt::format("gemv {}", 4 * group.quads), [&context, &request, problem, group] {
                 return build(context, request, problem, group);
             }});
    }
    return variants;
}

}  // namespace tandem::opencl
