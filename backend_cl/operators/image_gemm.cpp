// The host's side of kernels/image_gemm.cl.
#include "operators/tiled_gemm.hpp"

namespace tandem::opencl {
namespace {

/// The weights as [k][n], in an image.
BufferPtr image_of_weights(CLContext& context, const Request& request, const GemmProblem& problem) {
    const TensorType& type = request.inputs[1];
    BufferPtr rows = request.constant(1)->on(context.backend);
    if (problem.filters || problem.b_transposed) {
        const std::array inputs{problem.filters ? type
                                                : TensorType{type.dtype, {problem.n, problem.k}}};
        const Op op = Transpose{to_outputs_last(inputs[0].shape.rank())};
        const BufferPtr given = std::exchange(rows, context.backend.allocate(type.bytes()));
        context.backend.run_once({op, inputs, infer(op, inputs)}, std::array{Place{given.get()}},
                                 {rows.get()});
    }
    return static_cast<const CLBuffer&>(*rows).as_image(
        type.dtype == DType::f16 ? CL_HALF_FLOAT : CL_FLOAT, problem.n / 4, problem.k);
}

}  // namespace

Variants image_gemm_variants(CLContext& context, const Request& request,
                             const GemmProblem& problem) {
    const DType dtype = request.inputs[1].dtype;
    const auto [width, height] = context.options.max_image;
    if (context.tuning.image_tiles.empty() || !request.constant(1) ||
        (dtype != DType::f32 && dtype != DType::f16) || problem.batch.steps() != 1 ||
        !problem.a_aligned(4) || problem.n % 4 != 0 || problem.k == 0 ||
        std::cmp_greater(problem.n / 4, width) || std::cmp_greater(problem.k, height)) {
        return {};
    }
    GemmForm form{.kernel = "image_gemm", .label = "image", .must_win = true};
    form.weights = [&context, problem](Pipeline& pipeline, const Request& own) {
        const std::string layout =
            fmt::format("image {} {} {}", problem.k, problem.n, problem.b_transposed);
        return pipeline.hold(layout, 1, [&] { return image_of_weights(context, own, problem); });
    };
    return tiled_variants(context, request, problem, context.tuning.image_tiles, form);
}

}  // namespace tandem::opencl
