#include "ops/matmul.hpp"

#include "fail.hpp"
#include "ops/domain.hpp"

namespace tandem {
namespace {

Shape batch_of(const Shape& matrices) { return axes_between(matrices, 0, matrices.rank() - 2); }

}  // namespace

TensorType MatMul::infer(TensorTypes inputs) const {
    const bool quantized = is_8_bit_integer(inputs[0].dtype);
    const DType dtype = quantized ? quantized_dtype(inputs) : common_dtype(inputs, Domain::numbers);
    require(is_float(dtype) || size_of(dtype) >= 4, "has no kernel for {}", dtype);
    const Shape& a = inputs[0].shape;
    const Shape& b = inputs[1].shape;
    require(a.rank() >= 2 && b.rank() >= 2, "cannot multiply the shapes {} and {}", a, b);
    const int64_t rows = b[transpose_b ? -1 : -2];
    require(a[-1] == rows, "the first input, {}, has {} columns, but the second, {}{}, has {} rows",
            a, a[-1], b, transpose_b ? " transposed" : "", rows);
    Shape shape = broadcast(batch_of(a), batch_of(b));
    shape.push_back(a[-2]);
    shape.push_back(b[transpose_b ? -2 : -1]);
    return {dtype, shape};
}

int64_t MatMulGeometry::matrix_of(int64_t product, const View& operand) const {
    int64_t matrix = 0;
    for (int d = 0; product > 0; product /= batch[d++].end) {
        matrix += product % batch[d].end * operand.strides[d];
    }
    return matrix;
}

MatMulGeometry MatMul::geometry(TensorTypes inputs, const Shape& output) {
    const Shape b_batch = batch_of(inputs[1].shape);
    MatMulGeometry geometry{output[-2], output[-1], inputs[0].shape[-1], b_batch.count()};
    const Window batch = Window::of(batch_of(output));
    if (geometry.b_matrices == 1) {
        geometry.m *= batch.steps();
        return geometry;
    }
    std::array views{View::dense(batch.for_operand(batch_of(inputs[0].shape))),
                     View::dense(batch.for_operand(b_batch))};
    geometry.batch = batch.collapse(views);
    geometry.a = views[0];
    geometry.b = views[1];
    return geometry;
}

}  // namespace tandem
