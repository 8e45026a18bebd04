// A transposed convolution, in two ways. Neither lets an input meet a zero that is not among the
// weights, which would spread NaN past its reach.
#include <algorithm>
#include <numeric>

#include "functions/taps.hpp"
#include "functions/windows.hpp"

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

struct TransposedAxis {
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t crop;  ///< Of the start.
    int64_t output;

    bool has_equal_phases() const { return stride == 1 || (dilation == 1 && kernel % stride == 0); }
};

using TransposedAxes = std::vector<TransposedAxis>;

/// [inputs, outputs / groups, ...] as a convolution's [outputs, inputs / groups, taps].
Tensor as_filters(const Tensor& weights, int64_t groups, int64_t taps) {
    const Shape& shape = weights.shape();
    const int64_t inputs = shape[0] / groups;
    const int64_t outputs = axes_from(shape, 1).count() / taps;
    return reshape(move_axis(reshape(weights, {groups, inputs, outputs, taps}), 1, 2),
                   {groups * outputs, inputs, taps});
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

/// The outputs that are equal modulo the stride are one ordinary convolution of the padded input.
/// So one convolution makes each such phase as a channel, and the phases are then interleaved.
Tensor by_phases(const Tensor& x, const Tensor& weights, const TransposedAxes& axes,
                 int64_t groups) {
    const auto count = static_cast<int>(axes.size());
    Shape split{weights.shape()[0] * weights.shape()[1]};
    Shape strides;
    Shape taps;
    Axes phases_first = axis_range(0, 1 + 2 * count);
    std::vector<Range> backwards;
    ConvOptions options{.pads = Integers(size_t{2} * count), .groups = groups};
    for (int i = 0; i < count; ++i) {
        strides.push_back(axes[i].stride);
        taps.push_back(axes[i].kernel / axes[i].stride);
        split = joined({split, {taps[i], strides[i]}});
        phases_first[1 + i] = 2 + 2 * i;
        phases_first[1 + count + i] = 1 + 2 * i;
        backwards.push_back({.axis = 1 + 2 * i, .step = -1});
        options.dilations.push_back(axes[i].dilation);
        options.pads[i] = options.pads[count + i] = (taps[i] - 1) * axes[i].dilation;
    }
    const Tensor ordered = transpose(slice(reshape(weights, split), backwards), phases_first);
    const Tensor filters = as_filters(reshape(ordered, weights.shape()), groups, taps.count());
    const Tensor whole = interleaved(
        conv(x, reshape(filters, joined({axes_between(filters.shape(), 0, 2), taps})), {}, options),
        strides);

    Integers crops(size_t{2} * (2 + count));
    for (int i = 0; i < count; ++i) {
        crops[2 + i] = -axes[i].crop;
        crops[4 + count + i] = axes[i].output + axes[i].crop - whole.shape()[2 + i];
    }
    return pad(whole, crops);
}

/// The taps that add up products of [inputs, others, kernel] into [others, outputs].
Taps overlaps(const Device& device, const TransposedAxis& axis, int64_t inputs, int64_t others) {
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    const int64_t period = axis.stride / common;
    const int64_t taps = ceil_div(axis.kernel, period);
    const Shape shape{others, axis.output, taps};
    require(shape.count() <= 1 << 28, "{} outputs of {} taps each are too many", axis.output, taps);
    // The first tap that lands on each phase, if any does.
    Integers firsts(axis.stride, axis.kernel);
    for (int64_t tap = 0; tap < std::min(period, axis.kernel); ++tap) {
        firsts[tap * axis.dilation % axis.stride] = tap;
    }
    Integers positions(shape.count());
    std::vector<float> weights(shape.count());
    for (int64_t at = 0; at < shape.count(); ++at) {
        const int64_t point = at / taps % axis.output + axis.crop;
        const int64_t tap =
            point < 0 ? axis.kernel : firsts[point % axis.stride] + at % taps * period;
        const int64_t input = (point - tap * axis.dilation) / axis.stride;
        if (tap < axis.kernel && input >= 0 && input < inputs) {
            positions[at] = (input * others + at / taps / axis.output) * axis.kernel + tap;
            weights[at] = 1;
        }
    }
    const Shape table{others * axis.output, taps};
    return {Tensor::from(device, table, positions), Tensor::from(device, table, weights)};
}

/// Each input pixel's products with the whole kernel, which are then added up one axis at a time.
Tensor by_overlaps(const Tensor& x, const Tensor& weights, const TransposedAxes& axes,
                   int64_t groups) {
    const Shape& shape = x.shape();
    const Shape kernel = axes_from(weights.shape(), 2);
    const Tensor filters = as_filters(move_axis(weights, 1, -1), groups, 1);
    const Tensor products =
        conv(x, reshape(filters, joined({filters.shape(), filled(kernel.rank() - 1, 1)})), {},
             {.groups = groups});
    const int64_t channels = groups * weights.shape()[1];
    const Shape pixels = joined({{shape[0]}, axes_from(shape, 2)});
    Tensor y = move_axis(reshape(move_axis(products, 1, -1),
                                 {pixels.count(), groups, kernel.count(), weights.shape()[1]}),
                         1, 2);

    Shape done{channels};
    for (int i = kernel.rank() - 1; i >= 0; --i) {
        const int64_t others = count_between(kernel, 0, i);
        const Shape lines{count_between(pixels, 0, 1 + i), pixels[1 + i] * others * kernel[i],
                          done.count()};
        y = resample(reshape(y, lines), overlaps(x.device(), axes[i], pixels[1 + i], others), 1);
        done = joined({{axes[i].output}, done});
    }
    return move_axis(reshape(y, joined({{shape[0]}, done})), -1, 1);
}

/// Padding is harmless only beside finite weights.
bool is_known_to_be_finite(const Tensor& weights) {
    return Internals::of(weights).constant &&
           constant_of(as(weights, DType::f32))->magnitudes().all_finite;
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

        TransposedAxes axes;
        for (int i = 0; i < count; ++i) {
            const int64_t whole = Shape{shape[2 + i], strides[i]}.count() - strides[i] +
                                  Shape{kernel[i] - 1, dilations[i]}.count() + 1;
            const int64_t output = whole + extra[i] - pads[i] - pads[count + i];
            require(output >= 0, "pads of {} and {} crop more than the {} outputs of axis {}",
                    pads[i], pads[count + i], whole, 2 + i);
            axes.push_back({kernel[i], strides[i], dilations[i], pads[i], output});
        }
        const bool has_phases = std::ranges::all_of(axes, &TransposedAxis::has_equal_phases) &&
                                is_known_to_be_finite(weights);
        return with_bias((has_phases ? by_phases : by_overlaps)(x, weights, axes, groups), bias);
    });
}

}  // namespace tandem
