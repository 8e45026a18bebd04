#include "functions/blocks.hpp"

namespace tandem {

Tensor unpacked_fields(const Tensor& bytes, int bits) {
    const Tensor shifts = cast(iota(bytes.device(), 8 / bits, bits), DType::u8);
    return flattened_from(right_shift(with_axis(bytes, -1), shifts) & ((1 << bits) - 1),
                          bytes.shape().rank() - 1);
}

Tensor packed_fields(const Tensor& fields, int bits) {
    const auto every = [&](int first) { return slice(fields, {{-1, first, INT64_MAX, 8 / bits}}); };
    Tensor bytes = every(0);
    for (int i = 1; i < 8 / bits; ++i) {
        bytes = bytes | left_shift(every(i), i * bits);
    }
    return bytes;
}

Tensor dequantized_blocks(const BlockMatMul& op, std::span<const Tensor> weights) {
    const int bits = op.format.bits;
    const int fields = 8 / bits;
    const std::vector<float> values = op.code_values();
    std::vector<float> by_byte;
    for (int byte = 0; byte < 256; ++byte) {
        for (int i = 0; i < fields; ++i) {
            by_byte.push_back(values[(byte >> (i * bits)) % values.size()]);
        }
    }
    const int rank = weights[0].shape().rank();
    const Tensor table = Tensor::from(weights[0].device(), {256, fields}, by_byte);
    Tensor codes = flattened_from(pick(table, cast(weights[0], DType::i64), 0), rank - 1);
    const auto for_each_block = [&](size_t i) { return with_axis(as(weights[i], DType::f32), -1); };
    codes = op.has_zeros ? codes - for_each_block(2) : codes;
    return flattened_from(codes * for_each_block(1), rank - 2);
}

Tensor block_matmul(const Tensor& x, const BlockWeights& weights) {
    std::vector inputs{x, weights.codes, weights.scales};
    if (weights.zeros) {
        inputs.push_back(widened(*weights.zeros));
    }
    return dispatch(BlockMatMul{weights.format, weights.zeros.has_value()}, inputs);
}

}  // namespace tandem
