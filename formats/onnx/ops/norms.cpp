#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

float epsilon_of(const Call& call) { return call.real("epsilon", 1e-5F); }

Results import_batch_norm(const Call& call) {
    // Before opset 9, each position could have statistics of its own.
    const Shape& shape = call[0].shape();
    require(shape.rank() > 0, "the input must have at least one axis");
    const bool each_position =
        (call.opset() < 9 && !call.flag("spatial", true)) || shape.rank() == 1;
    const Tensor x = widened(
        each_position ? reshape(call[0], {shape[0], axes_from(shape, 1).count()}) : call[0]);
    const auto parameter = [&](size_t index) { return as(flattened(call[index]), x.dtype()); };
    const auto normalised = [&](const Tensor& centre, const Tensor& variance) {
        const Tensor y =
            batch_norm(x, parameter(1), parameter(2), centre, variance, epsilon_of(call));
        return as(reshape(y, shape), call[0].dtype());
    };
    const float momentum = call.real("momentum", 0.9F);
    if (!call.flag("training_mode") && !call.wants(1)) {
        return normalised(parameter(3), parameter(4));
    }

    // Exporters spell weight standardisation with the batch's own statistics, for inference too.
    Axes axes = axis_range(1, x.shape().rank());
    axes[0] = 0;
    const Tensor kept_centre = refined_mean(x, axes);
    const Tensor centre = flattened(kept_centre);
    const Tensor variance = mean((x - kept_centre) * (x - kept_centre), axes);
    const auto like = [&](const Tensor& y, size_t index) {
        return as(reshape(y, call[index].shape()), call[index].dtype());
    };
    // The last two are from before opset 14. They are as ONNX Runtime gives them.
    return std::vector{normalised(centre, variance),
                       like(parameter(3) * momentum + centre * (1 - momentum), 3),
                       like(parameter(4) * momentum + variance * (1 - momentum), 4),
                       like(centre, 3), like(1 / sqrt(variance + epsilon_of(call)), 4)};
}

Results import_layer_norm(const Call& call) {
    const int axis = call.axis(-1);
    const DType stash = dtype_from(call.integer("stash_type", 1));
    std::vector<Tensor> results{
        layer_norm(call[0], call[1], call.optional(2), axis, epsilon_of(call))};
    if (call.output_count() > 1) {
        const Axes axes = axis_range(axis, call[0].shape().rank());
        const Tensor x = widened(call[0]);
        const Tensor centre = refined_mean(x, axes);
        results.push_back(as(centre, stash));
        results.push_back(
            as(1 / sqrt(mean((x - centre) * (x - centre), axes, true) + epsilon_of(call)), stash));
    }
    return results;
}

Results import_rms_norm(const Call& call) {
    if (call[0].dtype() == call[1].dtype()) {
        return rms_norm(call[0], call[1], call.axis(-1), epsilon_of(call));
    }
    return cast(rms_norm(call[0], {}, call.axis(-1), epsilon_of(call)), call[1].dtype()) * call[1];
}

/// Before opset 21, a scale and a bias were a group's.
Results import_group_norm(const Call& call) {
    const int64_t groups = call.integer("num_groups");
    const bool by_group = call.opset() < 21 && groups > 0 && call[1].shape() == Shape{groups};
    const int64_t times = by_group ? call[0].shape()[1] / groups : 1;
    return group_norm(call[0], groups, repeat(call[1], 0, times), repeat(call[2], 0, times),
                      epsilon_of(call));
}

Tensor lp_normalised(const Tensor& x, const Call& call) {
    const int64_t p = call.integer("p", 2);
    require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
    const Axes axes{call.axis(-1)};
    const Tensor length = p == 1 ? sum(abs(x), axes, true) : sqrt(sum(x * x, axes, true));
    return x / where(equal(length, 0), 1, length);
}

Tensor standardised(const Tensor& x, const Call& call) {
    const Axes axes = call.attribute("axes") != nullptr ? call.integers("axes") : Axes{0, 2, 3};
    const Tensor centred = x - refined_mean(x, axes);
    return centred / (sqrt(mean(centred * centred, axes, true)) + call.real("epsilon", 1e-9F));
}

Tensor local_response(const Tensor& x, const Call& call) {
    const Shape& shape = x.shape();
    const int64_t size = call.integer("size");
    require(size > 0, "the size cannot be {}", size);
    const Tensor squares = reshape(x * x, {shape[0], shape[1], 1, axes_from(shape, 2).count()});
    const Tensor means = average_pool(squares, {.kernel = {size, 1},
                                                .pads = {(size - 1) / 2, 0, size / 2, 0},
                                                .count_include_pad = true,
                                                .layout = Layout::channels_last});
    return x / power(reshape(means, shape) * call.real("alpha", 1e-4F) + call.real("bias", 1),
                     call.real("beta", 0.75F));
}

}  // namespace

Importers norm_importers() {
    using C = const Call&;
    return {
        {"BatchNormalization", import_batch_norm},
        {"GroupNormalization", import_group_norm},
        {"InstanceNormalization",
         [](C c) -> Results {
             return group_norm(c[0], c[0].shape()[1], c[1], c[2], epsilon_of(c));
         }},
        {"LayerNormalization", import_layer_norm},
        {"LpNormalization", rounded_once<lp_normalised>},
        {"LRN", rounded_once<local_response>},
        {"MeanVarianceNormalization", rounded_once<standardised>},
        {"RMSNormalization", import_rms_norm},
    };
}

}  // namespace tandem::onnx
