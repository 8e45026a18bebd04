#include "operators/gemm_problem.hpp"

#include <algorithm>

#include "operators/cl_simple_kernel.hpp"

namespace tandem::opencl {
namespace {

bool multiples_of(int64_t lanes, int64_t extent, int64_t stride, const View& starts) {
    const auto divisible = [lanes](int64_t value) { return value % lanes == 0; };
    return divisible(extent) && divisible(stride) && std::ranges::all_of(starts.strides, divisible);
}

/// Where the kernel moves by whole runs of pixels, as it does over patches, each run can be seen as
/// one pixel. K keeps its order, and more of it is contiguous.
SlidingWindow with_wider_pixels(SlidingWindow conv) {
    SlidingAxis& x = conv.x;
    const int64_t run = x.stride;
    if (conv.groups == 1 && x.dilation == 1 && x.kernel % run == 0 && x.input % run == 0 &&
        x.pad_start % run == 0) {
        x = {x.input / run,           x.output, x.kernel / run, 1, 1, x.pad_start / run,
             ceil_div(x.pad_end, run)};
        conv.input_channels *= run;
    }
    return conv;
}

}  // namespace

bool GemmProblem::a_aligned(int64_t lanes) const {
    return multiples_of(lanes, convolution ? convolution->input_channels / convolution->groups : k,
                        lda, a);
}

bool GemmProblem::b_aligned(int64_t lanes) const {
    return multiples_of(lanes, b_transposed ? k : n, ldb, b);
}

GemmProblem matmul_problem(const Request& request) {
    const MatMulGeometry geometry = matmul_geometry(request.inputs, request.output.shape);
    const bool transposed = std::get<MatMul>(request.op).transpose_b;
    GemmProblem problem{.m = geometry.m,
                        .n = geometry.n,
                        .k = geometry.k,
                        .batch = geometry.batch,
                        .lda = geometry.k,
                        .ldb = transposed ? geometry.k : geometry.n,
                        .b_transposed = transposed,
                        .epilogue = request.epilogue};
    for (int d = 0; d < Window::dimensions; ++d) {
        problem.a.strides[d] = geometry.a.strides[d] * geometry.m * geometry.k;
        problem.b.strides[d] = geometry.b.strides[d] * geometry.n * geometry.k;
    }
    return problem;
}

GemmProblem convolution_problem(const Request& request, SlidingWindow conv) {
    conv = with_wider_pixels(conv);
    const int64_t outputs = conv.output_channels / conv.groups;
    const int64_t inputs = conv.input_channels / conv.groups;
    return {.m = conv.batch * conv.y.output * conv.x.output,
            .n = outputs,
            .k = gemm_k_of(conv),
            .batch = Window::flat(conv.groups),
            .a = {.strides = {inputs}},
            .b = {.strides = {outputs}},
            .filters = true,
            .lda = conv.input_channels,
            .ldb = conv.output_channels,
            .convolution = is_pointwise(conv) ? std::nullopt : std::optional(conv),
            .epilogue =
                is_float(request.inputs[0].dtype) ? with_bias(request.epilogue) : request.epilogue};
}

Pipeline::Slots with_packed_weights(Pipeline& pipeline, const Request& request) {
    Pipeline::Slots slots = pipeline.inputs();
    if (std::holds_alternative<Conv>(request.op)) {
        slots[1] = pipeline.pack(Transpose{to_outputs_last(request.output.shape.rank())}, 1);
    }
    return slots;
}

GemmArguments::GemmArguments(const Request& request, const GemmProblem& problem,
                             int64_t k_per_split, int64_t split_k)
    : sizes_{{problem.m, problem.n, narrow(problem.k), k_per_split}},
      strides_{{problem.ldb, request.output.shape[-1], split_k, problem.batch.steps()}},
      batch_(problem.batch, problem.a, problem.b),
      batch_step_{{problem.filters ? 0 : problem.m, problem.filters ? problem.n : 0}},
      lda_(problem.lda),
      convolution_(problem.convolution) {}

void GemmArguments::bind(ArgumentBinder& binder, const Arguments& arguments) const {
    binder(arguments.inputs[0], arguments.inputs[1], arguments.output, sizes_, strides_, batch_,
           batch_step_);
    convolution_ ? binder(*convolution_) : binder(lda_);
}

CLProgram gemm_program(const std::string& name, const Request& request,
                       const GemmProblem& problem) {
    CLProgram program = CLProgram::built_in(name);
    program.define("A_KIND", request.inputs[0].dtype).define("B_KIND", request.inputs[1].dtype);
    if (problem.convolution) {
        program.define("CONVOLUTION");
    }
    if (request.output.dtype == DType::i32) {
        program.define("RAW_ACCUMULATORS");
    }
    return program;
}

Variants gemm_variants(CLContext& context, const Request& request, const GemmProblem& problem) {
    MatrixUnit& unit = *context.matrix_unit;
    Variants best =
        unit.fragment_for(request) ? unit.gemm_variants(context, request, problem) : Variants{};
    Variants other = portable_gemm_variants(context, request, problem);
    if (!unit.suits(request, problem)) {
        best.swap(other);
    }
    // The best of the other kind comes early, so that normal tuning tries it.
    if (best.size() > 8 && !other.empty()) {
        best.insert(best.begin() + 8, other.front());
        other.erase(other.begin());
    }
    Variants variants = gemv_variants(context, request, problem);
    variants.insert(variants.end(), best.begin(), best.end());
    variants.insert(variants.end(), other.begin(), other.end());
    return variants;
}

}  // namespace tandem::opencl
