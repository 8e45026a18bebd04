#include "gemm.hpp"

namespace tandem::cpu {
namespace {

class MatMulKernel final : public GemmKernel {
public:
    MatMulKernel(const Context& context, const MatMulGeometry& geometry, const Epilogue& epilogue)
        : GemmKernel(context, {geometry.batch.steps(), geometry.m, geometry.n, geometry.k},
                     epilogue, geometry.n, false),
          geometry_(geometry) {}

    std::string name() const override { return "gemm " + tile_name(); }

private:
    int64_t matrix_of(int64_t product, const View& operand) const {
        int64_t matrix = 0;
        for (int d = 0; product > 0; product /= geometry_.batch[d++].end) {
            matrix += product % geometry_.batch[d].end * operand.strides[d];
        }
        return matrix;
    }

    Placement place(int64_t product) const override {
        return {matrix_of(product, geometry_.b), product * geometry_.m, 0};
    }

    Rows load_a(const float* input, const Region& region, float*) const override {
        const int64_t row = matrix_of(region.product, geometry_.a) * geometry_.m + region.row;
        return {input + row * geometry_.k + region.term, geometry_.k};
    }

    MatMulGeometry geometry_;
};

}  // namespace

KernelPtr prepare_matmul(const Context& context, const Request& request) {
    const MatMulGeometry geometry = MatMul::geometry(request.inputs, request.output.shape);
    const bool transposed = std::get<MatMul>(request.op).transpose_b;
    return with_packed_weights(context, request,
                               std::make_unique<MatMulKernel>(context, geometry, request.epilogue),
                               {.matrices = geometry.b_matrices,
                                .taps = 1,
                                .term_stride = transposed ? 1 : geometry.n,
                                .column_stride = transposed ? geometry.k : 1});
}

}  // namespace tandem::cpu
