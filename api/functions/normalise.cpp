#include "functions/axes.hpp"

namespace tandem {
namespace {

using Optional = std::optional<Tensor>;

Tensor scaled_and_shifted(Tensor x, const Optional& scale, const Optional& bias) {
    const Shape shape = x.shape();
    x = scale ? x * *scale : x;
    x = bias ? x + *bias : x;
    require(x.shape() == shape, "the scale and the bias must broadcast to the input, {}", shape);
    return x;
}

Tensor normalise(const Norm& op, const Tensor& x, const Optional& scale, const Optional& bias,
                 int64_t axis) {
    const Shape& shape = x.shape();
    const int first = checked_axis(axis, shape.rank());
    if (x.dtype() == DType::f64) {
        const Axes axes = axis_range(first, shape.rank());
        const Tensor centred = op.centred ? x - refined_mean(x, axes) : x;
        return scaled_and_shifted(centred / sqrt(mean(centred * centred, axes, true) + op.epsilon),
                                  scale, bias);
    }

    const Shape row = axes_from(shape, first);
    const auto is_row = [&](const Optional& operand) { return operand && operand->shape() == row; };
    std::vector<Tensor> inputs{reshape(x, joined({axes_between(shape, 0, first), {row.count()}}))};
    if (is_row(scale)) {
        inputs.push_back(flattened(*scale));
        if (is_row(bias)) {
            inputs.push_back(flattened(*bias));
        }
    }
    return scaled_and_shifted(reshape(dispatch(op, inputs), shape),
                              inputs.size() > 1 ? Optional() : scale,
                              inputs.size() > 2 ? Optional() : bias);
}

Tensor per_channel(const char* name, const Tensor& values, const Shape& input, int axis) {
    require(values.shape() == Shape{input[axis]}, "the input {} has {} channels, but the {} is {}",
            input, input[axis], name, values.shape());
    return along(values, axis, input.rank());
}

void check_channels(const Tensor& x) {
    require(x.shape().rank() >= 2, "the input needs batch and channel axes, but is {}", x.shape());
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, const Tensor& mean,
                  const Tensor& variance, float epsilon, Layout layout) {
    return in_context("batch_norm", [&] {
        check_channels(x);
        const auto shaped = [&](const char* name, const Tensor& values) {
            return per_channel(name, values, x.shape(), layout == Layout::channels_first ? 1 : -1);
        };
        const Tensor factor =
            widened(shaped("scale", scale)) / sqrt(widened(shaped("variance", variance)) + epsilon);
        return (x - shaped("mean", mean)) * as(factor, scale.dtype()) + shaped("bias", bias);
    });
}

Tensor layer_norm(const Tensor& x, const Optional& scale, const Optional& bias, int64_t axis,
                  float epsilon) {
    return in_context("layer_norm",
                      [&] { return normalise({true, epsilon}, x, scale, bias, axis); });
}

Tensor rms_norm(const Tensor& x, const Optional& scale, int64_t axis, float epsilon) {
    return in_context("rms_norm", [&] { return normalise({false, epsilon}, x, scale, {}, axis); });
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& scale, const Tensor& bias,
                  float epsilon) {
    return in_context("group_norm", [&] {
        check_channels(x);
        const Shape& shape = x.shape();
        require(groups > 0 && shape[1] % groups == 0, "{} groups do not divide {} channels", groups,
                shape[1]);
        const Tensor rows = reshape(x, {shape[0], groups, axes_from(shape, 1).count() / groups});
        return scaled_and_shifted(reshape(normalise({true, epsilon}, rows, {}, {}, 2), shape),
                                  per_channel("scale", scale, shape, 1),
                                  per_channel("bias", bias, shape, 1));
    });
}

}  // namespace tandem
