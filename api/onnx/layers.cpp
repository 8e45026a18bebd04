#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

template <class Options>
Options sliding_options(const Call& call) {
    Options options;
    options.strides = call.integers("strides");
    options.dilations = call.integers("dilations");
    options.auto_pad = call.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::none},
                                                         {"", AutoPad::none},
                                                         {"VALID", AutoPad::none},
                                                         {"SAME_UPPER", AutoPad::same_upper},
                                                         {"SAME_LOWER", AutoPad::same_lower}});
    if (call.text("auto_pad", "") != "VALID") {
        options.pads = call.integers("pads");
    }
    return options;
}

Results import_conv(const Call& call) {
    auto options = sliding_options<ConvOptions>(call);
    options.groups = call.integer("group", 1);
    Tensor y = conv(call[0], call[1], call.optional(2), options);
    const Shape kernel = call.integers("kernel_shape");
    const Shape& weights = call[1].shape();
    require(kernel.rank() == 0 || kernel == axes_between(weights, 2, weights.rank()),
            "kernel_shape is {}, but the weights are {}", kernel, weights);
    return y;
}

template <Tensor (*function)(const Tensor&, const PoolOptions&)>
Results import_pool(const Call& call) {
    auto options = sliding_options<PoolOptions>(call);
    options.kernel = call.integers("kernel_shape");
    options.ceil_mode = call.integer("ceil_mode", 0) != 0;
    options.count_include_pad = call.integer("count_include_pad", 0) != 0;
    return function(call[0], options);
}

Results import_gemm(const Call& call) {
    return gemm(call[0], call[1], call.optional(2),
                {.alpha = call.real("alpha", 1),
                 .beta = call.real("beta", 1),
                 .transpose_a = call.integer("transA", 0) != 0,
                 .transpose_b = call.integer("transB", 0) != 0});
}

Results import_batch_norm(const Call& call) {
    if (call.integer("training_mode", 0) != 0 || call.output_count() > 1) {
        fail(ErrorCode::unsupported, "BatchNormalization in training mode is not supported");
    }
    return batch_norm(call[0], call[1], call[2], call[3], call[4], call.real("epsilon", 1e-5F));
}

/// `axes_as_input` is the opset in which the axes stopped being an attribute.
template <Tensor (*function)(const Tensor&, const Axes&, bool), int axes_as_input>
Results import_reduce(const Call& call) {
    const Axes axes = call.moved_list("axes", 1, axes_as_input).value_or(Axes{});
    if (axes.empty() && call.integer("noop_with_empty_axes", 0) != 0) {
        return call[0];
    }
    const bool keep_dims = call.integer("keepdims", 1) != 0;
    if (call[0].dtype() == DType::boolean) {
        return cast(function(cast(call[0], DType::u8), axes, keep_dims), DType::boolean);
    }
    return function(call[0], axes, keep_dims);
}

template <Tensor (*function)(const Tensor&, int64_t, bool)>
Results import_arg(const Call& call) {
    const int axis = checked_axis(call.integer("axis", 0), call[0].shape().rank());
    const bool keep_dims = call.integer("keepdims", 1) != 0;
    if (call.integer("select_last_index", 0) == 0) {
        return function(call[0], axis, keep_dims);
    }
    const Tensor reversed = slice(call[0], {{.axis = axis, .step = -1}});
    return call[0].shape()[axis] - 1 - function(reversed, axis, keep_dims);
}

/// Before opset 13, the axis and all those after it were one.
template <Tensor (*function)(const Tensor&, int64_t)>
Results import_softmax(const Call& call) {
    if (call.opset() >= 13) {
        return function(call[0], call.integer("axis", -1));
    }
    const Shape& shape = call[0].shape();
    const int axis = checked_axis(call.integer("axis", 1), shape.rank());
    const Shape rows{count_between(shape, 0, axis), count_between(shape, axis, shape.rank())};
    return reshape(function(reshape(call[0], rows), 1), shape);
}

}  // namespace

Importers layer_importers() {
    using C = const Call&;
    return {
        {"ArgMax", import_arg<argmax>},
        {"ArgMin", import_arg<argmin>},
        {"AveragePool", import_pool<average_pool>},
        {"BatchNormalization", import_batch_norm},
        {"Conv", import_conv},
        {"Gemm", import_gemm},
        {"GlobalAveragePool", [](C c) -> Results { return global_average_pool(c[0]); }},
        {"GlobalMaxPool", [](C c) -> Results { return global_max_pool(c[0]); }},
        {"LogSoftmax", import_softmax<log_softmax>},
        {"MatMul", [](C c) -> Results { return matmul(c[0], c[1]); }},
        {"MaxPool", import_pool<max_pool>},
        {"ReduceMax", import_reduce<max, 18>},
        {"ReduceMean", import_reduce<mean, 18>},
        {"ReduceMin", import_reduce<min, 18>},
        {"ReduceProd", import_reduce<prod, 18>},
        {"ReduceSum", import_reduce<sum, 13>},
        {"Softmax", import_softmax<softmax>},
    };
}

}  // namespace tandem::onnx
