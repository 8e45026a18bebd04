// The outputs that are equal modulo the stride are one ordinary convolution of the input. So one
// convolution makes each such phase as a channel, with no product of an inserted zero, and the
// phases are then interleaved.
#include "ops/windows.hpp"

namespace tandem {
namespace {

Integers list_or(const char* name, const Integers& given, size_t count, int64_t missing,
                 int64_t lowest) {
    constexpr int64_t limit = 1 << 20;
    require(given.empty() || given.size() == count, "{} needs {} values for this input, not {}",
            name, count, given.size());
    for (const int64_t value : given) {
        require(value >= std::max(lowest, -limit) && value <= limit, "{} cannot be {}", name,
                value);
    }
    return given.empty() ? Integers(count, missing) : given;
}

/// For each phase and each tap of its convolution, the place in a flat kernel, or one past its end.
Tensor taps_of_phases(const Device& device, const Shape& kernel, const Shape& taps,
                      const Integers& strides, const Integers& dilations) {
    Tensor places = Tensor::full(device, {DType::i64, {1, 1}}, 0);
    Tensor exists = Tensor::full(device, {DType::boolean, {1, 1}}, true);
    for (int i = 0; i < kernel.rank(); ++i) {
        const Tensor offsets = along(iota(device, strides[i]), 1, 4) +
                               along(reversed(iota(device, taps[i], strides[i]), 0), 3, 4);
        const Tensor tap = offsets / dilations[i];
        const Shape before{places.shape()[0], 1, places.shape()[1], 1};
        const Shape after{before[0] * strides[i], before[2] * taps[i]};
        places = reshape(reshape(places, before) * kernel[i] + tap, after);
        exists = reshape(
            reshape(exists, before) & equal(tap * dilations[i], offsets) & less(tap, kernel[i]),
            after);
    }
    return where(exists, places, kernel.count());
}

/// [batch, channels * phases, ...] becomes [batch, channels, ...], larger by the strides.
Tensor interleaved(const Tensor& phases, const Shape& strides) {
    const Shape extents = axes_from(phases.shape(), 2);
    Shape result{phases.shape()[0], phases.shape()[1] / strides.count()};
    const int64_t planes = result.count();
    Axes axes{0};
    for (int i = 0; i < strides.rank(); ++i) {
        axes.insert(axes.end(), {1 + strides.rank() + i, 1 + i});
        result.push_back(extents[i] * strides[i]);
    }
    return reshape(transpose(reshape(phases, joined({{planes}, strides, extents})), axes), result);
}

}  // namespace

Tensor conv_transpose(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                      const ConvTransposeOptions& options) {
    return in_context("conv_transpose", [&] {
        const Shape& shape = x.shape();
        const Shape& filter = weights.shape();
        const int64_t groups = options.groups;
        require(shape.rank() >= 3 && shape.rank() <= 5,
                "takes one to three spatial axes, but the input is {}", shape);
        require(filter.rank() == shape.rank() && filter[0] == shape[1] && filter.count() > 0,
                "weights of shape {} do not fit the input {}", filter, shape);
        require(groups > 0 && shape[1] % groups == 0, "{} groups do not divide {} channels", groups,
                shape[1]);

        const Shape kernel = axes_from(filter, 2);
        const int count = kernel.rank();
        const Integers strides = list_or("strides", options.strides, count, 1, 1);
        const Integers dilations = list_or("dilations", options.dilations, count, 1, 1);
        const Integers pads = list_or("pads", options.pads, size_t{2} * count, 0, INT64_MIN);
        const Integers extra = list_or("output_padding", options.output_padding, count, 0, 0);

        Shape taps;
        Integers margins(size_t{2} * count);
        Integers crops(size_t{2} * shape.rank());
        for (int i = 0; i < count; ++i) {
            const int64_t span = Shape{kernel[i] - 1, dilations[i]}.count() + 1;
            taps.push_back(ceil_div(span, strides[i]));
            margins[i] = margins[count + i] = taps[i] - 1;
            crops[2 + i] = -pads[i];
            crops[shape.rank() + 2 + i] = span - taps[i] * strides[i] + extra[i] - pads[count + i];
        }

        const int64_t inputs = shape[1] / groups;
        const int64_t outputs = filter[1] * Shape(strides).count();
        const Tensor flat =
            pad_axis(reshape(weights, {filter[0], filter[1], kernel.count()}), 2, 0, 1);
        const Tensor by_phase =
            pick(flat, taps_of_phases(weights.device(), kernel, taps, strides, dilations), 2);
        const Tensor filters =
            move_axis(reshape(by_phase, {groups, inputs, outputs, taps.count()}), 1, 2);
        const Tensor phases = conv(x, reshape(filters, joined({{groups * outputs, inputs}, taps})),
                                   {}, {.pads = margins, .groups = groups});
        return with_bias(pad(interleaved(phases, strides), crops), bias);
    });
}

}  // namespace tandem
