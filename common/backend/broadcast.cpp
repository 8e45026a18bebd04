#include "broadcast.hpp"

#include "ops/matmul.hpp"

namespace tandem {

Broadcast::Broadcast(TensorTypes inputs, const Shape& output) {
    const Window whole = Window::of(output);
    views[0] = View::dense(whole);
    for (size_t i = 0; i < inputs.size(); ++i) {
        views[i + 1] = View::dense(whole.for_operand(inputs[i].shape));
    }
    window = whole.collapse(std::span(views).first(1 + inputs.size()));
}

int64_t MatMulGeometry::matrix_of(int64_t index, const View& operand) const {
    int64_t matrix = 0;
    for (int d = 0; index > 0; index /= batch[d++].end) {
        matrix += index % batch[d].end * operand.strides[d];
    }
    return matrix;
}

MatMulGeometry matmul_geometry(TensorTypes inputs, const Shape& output) {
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
