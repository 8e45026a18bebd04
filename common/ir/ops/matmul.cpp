#include "ops/matmul.hpp"

#include "fail.hpp"
#include "ops/domain.hpp"

namespace tandem {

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

}  // namespace tandem
