#include "gemm.hpp"

namespace tandem::cpu {
namespace {

class MatMulKernel final : public GemmKernel {
public:
    MatMulKernel(const Context& context, const MatMulGeometry& geometry, const GemmSize& size,
                 const Epilogue& epilogue)
        : GemmKernel(context, size, epilogue, geometry.n, size.k), geometry_(geometry) {}

    std::string name() const override { return "gemm " + tile_name(); }

private:
    Placement place(int64_t product) const override {
        return {geometry_.matrix_of(product, geometry_.b), product * geometry_.m, 0};
    }

    Rows load_a(const float* input, const Region& region, float*) const override {
        const int64_t row =
            geometry_.matrix_of(region.product, geometry_.a) * geometry_.m + region.row;
        return {input + row * size().k + region.term, size().k};
    }

    MatMulGeometry geometry_;
};

}  // namespace

KernelPtr prepare_matmul(const Context& context, const Request& request) {
    const MatMulGeometry geometry = matmul_geometry(request.inputs, request.output.shape);
    const bool transposed = std::get<MatMul>(request.op).transpose_b;
    const bool integers = is_integer(request.inputs[0].dtype);
    const GemmSize size{geometry.batch.steps(),
                        geometry.m,
                        geometry.n,
                        integers ? ceil_div(geometry.k, 2) : geometry.k,
                        integers,
                        stored_weights(request)};
    auto gemm = std::make_unique<MatMulKernel>(context, geometry, size, request.epilogue);
    const WeightLayout layout{.matrices = geometry.b_matrices,
                              .taps = 1,
                              .term_stride = transposed ? 1 : geometry.n,
                              .column_stride = transposed ? geometry.k : 1};
    return integers ? with_integer_pairs(context, request, std::move(gemm), layout, geometry.k)
                    : with_packed_weights(context, request, std::move(gemm), size, layout);
}

}  // namespace tandem::cpu
