// Weights that are quantised in blocks.
#include "functions/blocks.hpp"

#include <bit>
#include <numeric>

#include "onnx/ops/layers.hpp"

namespace tandem::onnx {
namespace {

bool is_block_size(int64_t size) {
    return size >= 16 && size <= 1 << 16 && std::has_single_bit(static_cast<size_t>(size));
}

int bits_of(const Call& call) {
    const int64_t bits = call.integer("bits", 4);
    require(bits == 2 || bits == 4 || bits == 8, "codes have 2, 4 or 8 bits, not {}", bits);
    return static_cast<int>(bits);
}

/// Packed like the codes, with each row padded to a whole byte.
Tensor unpacked_zeros(const Tensor& bytes, int bits, const Shape& shape) {
    Shape packed = shape;
    packed[-1] = ceil_div(shape[-1] * bits, 8);
    return part(unpacked_fields(reshape(bytes, packed), bits), -1, 0, shape[-1]);
}

struct MatrixSize {
    explicit MatrixSize(const Call& call)
        : n(call.integer("N")), k(call.integer("K")), block(call.integer("block_size")) {
        require(n > 0 && k > 0 && n <= INT32_MAX && k <= INT32_MAX,
                "the weights cannot be {} by {}", n, k);
        require(is_block_size(block), "a block is a power of two from 16 to 65536, not {}", block);
    }

    int64_t n;
    int64_t k;
    int64_t block;
};

Results import_matmul_nbits(const Call& call) {
    const auto [n, k, block] = MatrixSize(call);
    const int bits = bits_of(call);
    if (call.flag("weight_prepacked")) {
        fail(ErrorCode::unsupported, "weights that are prepacked for CUDA are not supported");
    }
    require(call[0].shape()[-1] == k, "the input {} does not have K = {} columns", call[0].shape(),
            k);
    const Shape blocks{n, ceil_div(k, block)};
    BlockWeights weights{reshape(call[1], joined({blocks, {block * bits / 8}})),
                         reshape(call[2], blocks),
                         call.optional(3),
                         {bits, block, Codebook::integers, call.integer("accuracy_level", 0) == 4}};
    if (weights.zeros) {
        weights.zeros = is_float(weights.zeros->dtype())
                            ? reshape(*weights.zeros, blocks)
                            : unpacked_zeros(*weights.zeros, bits, blocks);
    }
    Tensor y;
    if (const std::optional<Tensor> groups = call.optional(4)) {
        const auto for_each_k = [&](const Tensor& values) {
            return take(as(values, DType::f32), part(*groups, 0, 0, call[0].shape()[-1]), 1);
        };
        const Tensor codes = part(flattened_from(unpacked_fields(weights.codes, bits), 1), 1, 0, k);
        const Operand zeros = weights.zeros ? Operand(for_each_k(*weights.zeros)) : 1 << (bits - 1);
        const Tensor matrix = (cast(codes, DType::f32) - zeros) * for_each_k(weights.scales);
        y = gemm(call[0], as(matrix, call[0].dtype()), {}, {.transpose_b = true});
    } else {
        y = block_matmul(call[0], weights);
    }
    return call.optional(5) ? y + call[5] : y;
}

/// Its blocks run across rows, so they are cut to a size that divides a row.
Results import_matmul_bnb4(const Call& call) {
    const auto [n, k, block] = MatrixSize(call);
    const int64_t type = call.integer("quant_type");
    require(type == 0 || type == 1, "quant_type cannot be {}", type);
    const bool transposed = call.flag("transB", true);
    const int64_t size = transposed && k % 16 == 0 ? std::gcd(k, block) : block;
    const BlockFormat format{4, size, type == 0 ? Codebook::fp4 : Codebook::nf4};
    const int64_t blocks = ceil_div(n * k, size);
    const Tensor bytes = flattened(call[1]);
    require(bytes.type() == TensorType{DType::u8, {ceil_div(n * k, 2)}} &&
                call[2].shape().count() == ceil_div(n * k, block),
            "{} and {} do not hold {} by {} weights", call[1].type(), call[2].type(), n, k);
    const Tensor codes = pad_axis(left_shift(bytes, 4) | right_shift(bytes, 4), 0, 0,
                                  blocks * size / 2 - bytes.shape()[0]);
    const Tensor scales = part(repeat(flattened(call[2]), 0, block / size), 0, 0, blocks);
    if (transposed && k % size == 0) {
        return block_matmul(
            call[0], {reshape(codes, {n, -1, size / 2}), reshape(scales, {n, -1}), {}, format});
    }
    const Tensor flat =
        dequantized_blocks({format}, std::array{reshape(codes, {blocks, -1}), scales});
    return gemm(call[0], as(reshape(part(flat, 0, 0, n * k), {n, k}), call[0].dtype()), {},
                {.transpose_b = transposed});
}

/// Slices are gathered while they are narrow, and so are their scales and zero points.
Results import_gather_blocks(const Call& call) {
    const Value data = call.value(0);
    const Tensor table = required(data.tensor, "data");
    const int rank = table.shape().rank();
    const int axis = checked_axis(call.integer("gather_axis", 0), rank);
    const int blocked = checked_axis(call.integer("quantize_axis", 1), rank);
    const int64_t block = call.integer("block_size", 128);
    const int bits = bits_of(call);
    const bool is_packed = data.bits == 0;
    Shape shape = table.shape();
    shape[-1] *= is_packed ? 8 / bits : 1;
    const int64_t extent = shape[blocked];
    Shape blocks = shape;
    require(is_block_size(block), "a block is a power of two from 16 to 65536, not {}", block);
    blocks[blocked] = ceil_div(extent, block);
    require(call[2].shape() == blocks &&
                (!is_packed || (table.dtype() == DType::u8 && (axis < rank - 1 || bits == 8))),
            "the data {} and the scales {} do not go together", table.type(), call[2].shape());

    const Tensor given = as(call[1], DType::i64);
    const Tensor indices = minimum(maximum(given, -shape[axis]), shape[axis] - 1);
    const Tensor rows = axis == blocked ? remainder(indices, extent) / block : indices;
    const int moved = blocked < axis ? blocked : blocked + given.shape().rank() - 1;
    const auto for_each_value = [&](const Tensor& values) {
        return axis == blocked
                   ? values
                   : part(repeat(values, moved, std::min(block, extent)), moved, 0, extent);
    };
    const Tensor inside =
        reshape(equal(given, indices), joined({given.shape(), filled(rank - 1 - axis, 1)}));
    const Tensor scales = where(inside, pick(call[2], rows, axis), 0);
    std::optional<Tensor> zeros = call.value(3).tensor;
    zeros = zeros ? std::optional(
                        pick(is_packed ? unpacked_zeros(*zeros, bits, blocks) : *zeros, rows, axis))
                  : zeros;
    const Tensor codes = pick(table, indices, axis);

    if (is_packed && axis != blocked && blocked == rank - 1 && extent % block == 0) {
        std::vector weights{reshape(codes, joined({scales.shape(), {block * bits / 8}})), scales};
        weights.insert(weights.end(), zeros ? 1 : 0, zeros.value_or(Tensor()));
        return as(dequantized_blocks({{bits, block}, zeros.has_value()}, weights), scales.dtype());
    }
    const Tensor values = cast(is_packed ? unpacked_fields(codes, bits) : codes, DType::f32);
    const Operand zero = zeros       ? Operand(for_each_value(cast(*zeros, DType::f32)))
                         : is_packed ? 1 << (bits - 1)
                                     : 0;
    return as((values - zero) * for_each_value(widened(scales)), scales.dtype());
}

}  // namespace

std::shared_ptr<const BlockWeights> as_block_weights(const Value& integers, const Tensor& scales,
                                                     const std::optional<Tensor>& zeros, int axis,
                                                     int64_t block) {
    const Tensor& matrix = integers.tensor.value();
    if (matrix.shape().rank() != 2 || scales.shape().rank() != 2 ||
        !is_8_bit_integer(matrix.dtype()) || !is_block_size(block) || matrix.shape().count() == 0 ||
        is_traced(matrix) || (zeros && zeros->shape() != scales.shape())) {
        return nullptr;
    }
    const int bits = integers.bits != 0 ? integers.bits : 8;
    const bool is_signed = matrix.dtype() == DType::i8;
    const auto rows = [&](const Tensor& x) { return move_axis(x, axis, 1); };
    // Signed codes are raised by the zero point that is the default for unsigned ones.
    const auto codes_of = [&](const Tensor& x) {
        return is_signed ? dispatch(Bitcast{DType::u8}, {x}) + (1 << (bits - 1)) : x;
    };
    const Shape blocks = rows(scales).shape();
    const Tensor codes =
        pad_axis(codes_of(rows(matrix)), 1, 0, blocks[1] * block - matrix.shape()[axis]);
    BlockWeights weights{reshape(packed_fields(codes, bits), joined({blocks, {-1}})),
                         rows(scales),
                         {},
                         {bits, block}};
    if (zeros || !is_signed) {
        weights.zeros =
            zeros ? codes_of(rows(*zeros)) : Tensor::full(matrix.device(), {DType::u8, blocks}, 0);
    }
    return std::make_shared<const BlockWeights>(std::move(weights));
}

Importers block_importers() {
    return {
        {"com.microsoft.GatherBlockQuantized", import_gather_blocks},
        {"com.microsoft.MatMulBnb4", import_matmul_bnb4},
        {"com.microsoft.MatMulNBits", import_matmul_nbits},
    };
}

}  // namespace tandem::onnx
