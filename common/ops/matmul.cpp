#include "ops/matmul.hpp"

#include "fail.hpp"
#include "ops/domain.hpp"

namespace tandem {
namespace {

Shape batch_of(const Shape& matrices) { return axes_between(matrices, 0, matrices.rank() - 2); }

}  // namespace

TensorType MatMul::infer(TensorTypes inputs) const {
    const DType dtype = common_dtype(inputs, Domain::floats);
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
