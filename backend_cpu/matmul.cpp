#include "packing.hpp"

namespace tandem::cpu {
namespace {

class MatMulKernel final : public GemmKernel {
public:
    MatMulKernel(const Context& context, const Request& request, const MatMulGeometry& geometry,
                 const GemmSpec& spec)
        : GemmKernel(context, request, spec, request.epilogue, geometry.n, spec.k),
          geometry_(geometry) {}

    std::string name() const override { return "gemm " + tile_name(); }

private:
    Placement place(int64_t batch) const override {
        return {geometry_.matrix_of(batch, geometry_.b), batch * geometry_.m, 0};
    }

    ABlock load_a(const KGroup* input, const ARegion& region, KGroup*) const override {
        const int64_t row =
            geometry_.matrix_of(region.batch, geometry_.a) * geometry_.m + region.row;
        return {input + row * spec().k + region.k_begin, spec().k};
    }

    MatMulGeometry geometry_;
};

}  // namespace

KernelPtr prepare_matmul(const Context& context, const Request& request) {
    const MatMulGeometry geometry = matmul_geometry(request.inputs, request.output.shape);
    const bool transposed = std::get<MatMul>(request.op).transpose_b;
    const GemmMicroKernel& micro =
        context.micro_kernel(request.inputs[0].dtype, request.inputs[1].dtype);
    const GemmSpec spec{micro,      geometry.batch.steps(),         geometry.m,
                        geometry.n, ceil_div(geometry.k, micro.kr), narrow_weights(request)};
    const WeightLayout layout{.matrices = geometry.b_matrices,
                              .taps = 1,
                              .run = geometry.k,
                              .k_stride = transposed ? 1 : geometry.n,
                              .n_stride = transposed ? geometry.k : 1};
    return with_packed_operands(context, request,
                                std::make_unique<MatMulKernel>(context, request, geometry, spec),
                                spec, layout);
}

}  // namespace tandem::cpu
