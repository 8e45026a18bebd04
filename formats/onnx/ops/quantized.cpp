// Quantised operators: ONNX's own, and those that ONNX Runtime's quantiser writes.
#include "functions/windows.hpp"
#include "onnx/ops/layers.hpp"

namespace tandem::onnx {
namespace {

bool is_single(const Tensor& parameter) { return parameter.shape().count() == 1; }

/// One value as a scalar, and anything else as it is.
Tensor simplest(const Tensor& parameter) {
    return is_single(parameter) ? reshape(parameter, {}) : parameter;
}

/// A scale or a zero point, shaped to broadcast to input 0.
Tensor spread(const Call& call, const Tensor& parameter) {
    const Shape shape = required(call.value(0).tensor, "input").shape();
    const int64_t block = call.integer("block_size", 0);
    if (is_single(parameter)) {
        call.ignore("axis");
        return reshape(parameter, {});
    }
    const int axis = checked_axis(call.integer("axis", 1), shape.rank());
    const bool blocked =
        block > 0 && parameter.shape().rank() == shape.rank() &&
        parameter.shape()[axis] == ceil_div(shape[axis], std::min<int64_t>(block, INT32_MAX));
    const Tensor result =
        blocked ? part(repeat(parameter, axis, std::min(block, shape[axis])), axis, 0, shape[axis])
                : along(parameter, axis, shape.rank());
    require(blocked ? result.shape() == shape : parameter.shape() == Shape{shape[axis]},
            "a scale or zero point of {} does not fit axis {} of {}", parameter.shape(), axis,
            shape);
    return result;
}

Results import_quantize(const Call& call) {
    const int64_t named = call.integer("output_dtype", 0);
    const Tensor zero = call.optional(2).value_or(
        scalar_tensor(call.host(), named != 0 ? dtype_from(named) : DType::u8, 0));
    const Tensor scale = spread(call, call[1]);
    const DType precision =
        call.integer("precision", 0) != 0 ? dtype_from(call.integer("precision")) : scale.dtype();
    if (is_16_bit_float(precision)) {
        return quantize(as(call[0], precision) / as(scale, precision),
                        scalar_tensor(call.host(), DType::f32, 1), spread(call, zero));
    }
    return quantize(call[0], scale, spread(call, zero));
}

Results import_dequantize(const Call& call) {
    const Tensor x = required(call.value(0).tensor, "input");
    const std::optional<Tensor> zero = call.value(2).tensor;
    const DType dtype = call.integer("output_dtype", 0) != 0
                            ? dtype_from(call.integer("output_dtype"))
                            : call[1].dtype();
    Value value{as(dequantize(x, as(spread(call, call[1]), DType::f32),
                              zero ? std::optional(spread(call, *zero)) : zero),
                   dtype)};
    const int axis =
        is_single(call[1]) ? 0 : checked_axis(call.integer("axis", 1), x.shape().rank());
    if (const int64_t block = call.integer("block_size", 0); block != 0 && !is_single(call[1])) {
        value.blocks = as_block_weights(call.value(0), call[1], zero, axis, block);
        value.blocks_axis = axis;
    } else if (is_8_bit_integer(x.dtype()) &&
               (!zero || zero->shape().count() == call[1].shape().count())) {
        value.quantized = std::make_shared<Quantized>(Quantized{x, call[1], zero, axis});
    }
    return value;
}

Results import_dynamic_quantize(const Call& call) {
    const Quantized q = dynamically_quantized(call[0]);
    return std::vector{q.integers, q.scale, *q.zero};
}

/// Three inputs in a row: integers, their scale and their zero point.
Quantized operand(const Call& call, size_t first, int axis = 0) {
    return {call[first], call[first + 1], call.optional(first + 2), axis};
}

Tensor real(const Call& call, size_t first) {
    const std::optional<Tensor> zero = call.optional(first + 2);
    return dequantize(call[first], simplest(call[first + 1]),
                      zero ? std::optional(simplest(*zero)) : zero);
}

/// Quantises by the scale at an input and the zero point after it, or else to the type of `like`.
Tensor requantized(const Tensor& x, const Call& call, size_t scale, size_t like = 0) {
    return quantize(x, simplest(call[scale]),
                    simplest(call.optional(scale + 1).value_or(
                        scalar_tensor(call.host(), call[like].dtype(), 0))));
}

Tensor joint_scale(const Tensor& a, const Tensor& b) {
    return as(simplest(a), DType::f32) * as(simplest(b), DType::f32);
}

/// A's scales may be one for each row, and B's one for each column.
Tensor scaled_product(const Quantized& a, const Quantized& b) {
    const Tensor rows = a.scale.shape().rank() == 1 ? with_axis(a.scale, 1) : a.scale;
    return cast(matmul_integer(a.integers, b.integers, a.zero, b.zero), DType::f32) *
           joint_scale(rows, b.scale);
}

/// An i32 bias is in the units of the accumulators.
Tensor real_bias(const Call& call, size_t bias) {
    return cast(call[bias], DType::f32) * joint_scale(call[1], call[4]);
}

Results import_qlinear_conv(const Call& call) {
    const Tensor y =
        required(quantized_conv(operand(call, 0), operand(call, 3), conv_options(call, call[3])),
                 "one input scale");
    return requantized(
        with_bias(y, call.optional(8) ? std::optional(real_bias(call, 8)) : std::nullopt), call, 6);
}

Results import_qgemm(const Call& call) {
    Tensor y = required(
        quantized_gemm(call, operand(call, 0), operand(call, 3, call.flag("transB") ? 0 : 1)),
        "one scale for A");
    y = call.optional(6) ? y + real_bias(call, 6) * call.real("alpha", 1) : y;
    return call.optional(7) ? requantized(y, call, 7) : y;
}

Tensor plus_input(const Tensor& y, const Call& call, size_t bias) {
    return call.optional(bias) ? y + as(call[bias], DType::f32) : y;
}

Results import_integer_to_float(const Call& call) {
    const Tensor y = scaled_product({call[0], call[2], call.optional(4), 0},
                                    {call[1], call[3], call.optional(5), 0});
    return as(plus_input(y, call, 6), call[2].dtype());
}

Results import_qlinear_concat(const Call& call) {
    std::vector<Tensor> parts;
    for (size_t first = 2; first < call.input_count(); first += 3) {
        parts.push_back(requantized(real(call, first), call, 0, 2));
    }
    return concat(parts, call.integer("axis"));
}

Layout layout_of(const Call& call) {
    return call.flag("channels_last") ? Layout::channels_last : Layout::channels_first;
}

Results import_qlinear_average(const Call& call) {
    PoolOptions options = average_options(call);
    options.layout = layout_of(call);
    return requantized(average_pool(real(call, 0), options), call, 3);
}

Results import_qlinear_softmax(const Call& call) {
    const Tensor x = real(call, 0);
    const int axis = call.axis(-1);
    const Tensor rows = call.integer("opset", 13) < 13 ? flattened_from(x, axis) : x;
    return requantized(reshape(softmax(rows, axis), x.shape()), call, 3);
}

Quantized transposed(const Quantized& matrix) {
    return {transpose(matrix.integers), matrix.scale, matrix.zero, 1 - matrix.axis};
}

}  // namespace

Quantized dynamically_quantized(const Tensor& x) {
    const Tensor lowest = minimum(min(x), 0);
    const Tensor range = maximum(max(x), 0) - lowest;
    const Tensor scale = where(equal(range, 0), 1, range / 255);
    const Tensor zero = quantize(-lowest, scale, scalar_tensor(x.device(), DType::u8, 0));
    return {quantize(x, scale, zero), scale, zero, 0};
}

std::optional<Tensor> quantized_matmul(const Quantized& a, const Quantized& b) {
    const int rank = b.integers.shape().rank();
    const bool by_column = is_single(b.scale) || (rank >= 2 && b.axis == rank - 1);
    return is_single(a.scale) && by_column ? std::optional(scaled_product(a, b)) : std::nullopt;
}

std::optional<Tensor> quantized_gemm(const Call& call, Quantized a, const Quantized& b) {
    require(a.integers.shape().rank() == 2 && b.integers.shape().rank() == 2,
            "A and B must be matrices, not {} and {}", a.integers.shape(), b.integers.shape());
    a.scale = as(a.scale, DType::f32) * call.real("alpha", 1);
    return quantized_matmul(call.flag("transA") ? transposed(a) : a,
                            call.flag("transB") ? transposed(b) : b);
}

std::optional<Tensor> quantized_conv(const Quantized& x, const Quantized& weights,
                                     const ConvOptions& options) {
    if (!is_single(x.scale) || (!is_single(weights.scale) && weights.axis != 0)) {
        return std::nullopt;
    }
    const Tensor sums = conv_integer(x.integers, weights.integers, x.zero, weights.zero, options);
    return cast(sums, DType::f32) *
           along(joint_scale(x.scale, weights.scale), 1, sums.shape().rank());
}

Importers quantized_importers() {
    using C = const Call&;
    return {
        {"ConvInteger",
         [](C c) -> Results {
             return conv_integer(c[0], c[1], c.optional(2), c.optional(3), conv_options(c, c[1]));
         }},
        {"DequantizeLinear", import_dequantize},
        {"DynamicQuantizeLinear", import_dynamic_quantize},
        {"MatMulInteger",
         [](C c) -> Results { return matmul_integer(c[0], c[1], c.optional(2), c.optional(3)); }},
        {"QLinearConv", import_qlinear_conv},
        {"QLinearMatMul",
         [](C c) -> Results {
             return requantized(scaled_product(operand(c, 0), operand(c, 3)), c, 6);
         }},
        {"QuantizeLinear", import_quantize},
        {"com.microsoft.DequantizeLinear", import_dequantize},
        {"com.microsoft.DynamicQuantizeMatMul",
         [](C c) -> Results {
             return plus_input(scaled_product(dynamically_quantized(c[0]), operand(c, 1)), c, 4);
         }},
        {"com.microsoft.MatMulIntegerToFloat", import_integer_to_float},
        {"com.microsoft.QGemm", import_qgemm},
        {"com.microsoft.QLinearAdd",
         [](C c) -> Results { return requantized(real(c, 0) + real(c, 3), c, 6); }},
        {"com.microsoft.QLinearAveragePool", import_qlinear_average},
        {"com.microsoft.QLinearConcat", import_qlinear_concat},
        {"com.microsoft.QLinearGlobalAveragePool",
         [](C c) -> Results {
             return requantized(global_average_pool(real(c, 0), layout_of(c)), c, 3);
         }},
        {"com.microsoft.QLinearLeakyRelu",
         [](C c) -> Results {
             return requantized(leaky_relu(real(c, 0), c.real("alpha", 0.01F)), c, 3);
         }},
        {"com.microsoft.QLinearMul",
         [](C c) -> Results { return requantized(real(c, 0) * real(c, 3), c, 6); }},
        {"com.microsoft.QLinearSigmoid",
         [](C c) -> Results { return requantized(sigmoid(real(c, 0)), c, 3); }},
        {"com.microsoft.QLinearSoftmax", import_qlinear_softmax},
        {"com.microsoft.QLinearWhere",
         [](C c) -> Results { return requantized(where(c[0], real(c, 1), real(c, 4)), c, 7, 1); }},
        {"com.microsoft.QuantizeLinear", import_quantize},
    };
}

}  // namespace tandem::onnx
