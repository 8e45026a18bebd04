// Products of matrices.
#include "functions/indexing.hpp"
#include "onnx/ops/layers.hpp"

namespace tandem::onnx {
namespace {

/// A times B by B's codes, if it has blocks along the axis that is summed.
std::optional<Tensor> by_blocks(const Call& call, int summed_axis) {
    const Value b = call.value(1);
    const bool suits = b.blocks && b.blocks_axis == summed_axis &&
                       call[0].dtype() == call[1].dtype() &&
                       call[0].shape()[-1] == call[1].shape()[summed_axis];
    return suits ? std::optional(block_matmul(call[0], *b.blocks)) : std::nullopt;
}

Results import_matmul(const Call& call) {
    if (const std::optional<Tensor> product = by_blocks(call, 0)) {
        return *product;
    }
    const auto product = both_quantized(call)
                             ? quantized_matmul(*call.quantized(0), *call.quantized(1))
                             : std::nullopt;
    return product ? as(*product, call[0].dtype()) : matmul(call[0], call[1]);
}

Results import_gemm(const Call& call) {
    const float beta = call.real("beta", 1);
    const std::optional<Tensor> c = call.optional(2);
    if (const auto product = call.flag("transA") || call.real("alpha", 1) != 1 || beta != 1
                                 ? std::nullopt
                                 : by_blocks(call, call.flag("transB") ? 1 : 0)) {
        return c ? *product + *c : *product;
    }
    if (const auto product = both_quantized(call) && call[0].shape().rank() == 2
                                 ? quantized_gemm(call, *call.quantized(0), *call.quantized(1))
                                 : std::nullopt) {
        return as(c && beta != 0 ? *product + as(*c, DType::f32) * beta : *product,
                  call[0].dtype());
    }
    return gemm(call[0], call[1], c,
                {call.real("alpha", 1), beta, call.flag("transA"), call.flag("transB")});
}

/// A vector of `length` zeros, with values put at some positions.
Tensor scattered(int64_t length, const Tensor& positions, const Tensor& values,
                 Accumulate how = Accumulate::replace) {
    const Tensor zeros = Tensor::full(positions.device(), {DType::i64, {length}}, 0);
    return put_rows(zeros, positions, values, 1, how);
}

/// For each row, its position once each group's rows are together and fill whole blocks.
Tensor slots_in_blocks(const Tensor& groups, int64_t group_count, int64_t block_rows) {
    const int64_t rows = groups.shape().count();
    const Tensor ones = Tensor::full(groups.device(), groups.type(), 1);
    const Tensor counts = scattered(group_count, groups, ones, Accumulate::add);
    const Tensor padding = (counts + (block_rows - 1)) / block_rows * block_rows - counts;
    const Tensor order = argsort(groups, 0);
    const Tensor shifts = pick(cumsum(padding, 0) - padding, pick(groups, order, 0), 0);
    return scattered(rows, order, iota(groups.device(), rows) + shifts);
}

/// One batched product of blocks of rows, each with its group's weights. No shape depends on the
/// indices, and the blocks have at most twice the rows and twice the weights that are given.
Results import_grouped_matmul(const Call& call) {
    const Shape& input = call[0].shape();
    const Shape& weights = call[1].shape();
    const Shape& choices = call[2].shape();
    const bool transposed = call.flag("transB");
    require(input.rank() == 2 && weights.rank() == 3 && choices.rank() == 2 &&
                choices[0] == input[0] && weights[transposed ? 2 : 1] == input[1],
            "the input {}, the weights {} and the indices {} do not go together", input, weights,
            choices);
    const int64_t columns = weights[transposed ? 1 : 2];
    const Shape result{choices[0], choices[1], columns};
    const std::optional<Tensor> bias = call.optional(3);
    require(!bias || bias->shape() == Shape{weights[0], columns},
            "the bias needs a row of {} for each of {} groups", columns, weights[0]);
    const int64_t rows = choices.count();
    if (rows == 0) {
        return Tensor::full(call.host(), {call[0].dtype(), result}, 0);
    }

    const Tensor groups = offsets_of(flattened(call[2]), weights[0], 1);
    const int64_t block_rows = ceil_div(rows, weights[0]);
    const int64_t blocks = std::min(rows, rows / block_rows + weights[0]);
    const Tensor slots = slots_in_blocks(groups, weights[0], block_rows);
    const Tensor tokens =
        scattered(blocks * block_rows, slots, iota(call.host(), rows) / choices[1]);
    const Tensor products = dispatch(
        MatMul{transposed}, {pick(call[0], reshape(tokens, {blocks, block_rows}), 0),
                             pick(call[1], scattered(blocks, slots / block_rows, groups), 0)});
    const Tensor y = pick(reshape(products, {blocks * block_rows, columns}), slots, 0);
    return reshape(bias ? y + pick(*bias, groups, 0) : y, result);
}

}  // namespace

Importers product_importers() {
    return {
        {"Einsum",
         [](const Call& c) -> Results { return einsum(c.text("equation", ""), c.all()); }},
        {"Gemm", import_gemm},
        {"GroupedMatMul", import_grouped_matmul},
        {"MatMul", import_matmul},
    };
}

}  // namespace tandem::onnx
