// Convolution and pooling. The kernels are 1-D and 2-D, and the rest is composed from those.
#include "functions/windows.hpp"

namespace tandem {
namespace {

Axes spatial_axes(const char* name, const Tensor& x, Layout layout) {
    const int rank = x.shape().rank();
    require(rank >= 3, "{}: the input needs batch, channel and spatial axes, but is {}", name,
            x.shape());
    return layout == Layout::channels_first ? axis_range(2, rank) : axis_range(1, rank - 1);
}

template <class Body>
Tensor with_channels_first(const Tensor& x, Layout layout, Body body) {
    return layout == Layout::channels_first ? body(x) : move_axis(body(move_axis(x, -1, 1)), 1, -1);
}

/// Some axes' geometry as explicit options, for channels-first images.
PoolOptions options_for(std::span<const SlidingAxis> axes, const PoolOptions& like) {
    PoolOptions options{.pads = Integers(2 * axes.size()),
                        .ceil_mode = like.ceil_mode,
                        .count_include_pad = like.count_include_pad};
    for (size_t i = 0; i < axes.size(); ++i) {
        options.kernel.push_back(axes[i].kernel);
        options.strides.push_back(axes[i].stride);
        options.dilations.push_back(axes[i].dilation);
        options.pads[i] = axes[i].pad_start;
        options.pads[axes.size() + i] = axes[i].pad_end;
    }
    return options;
}

/// The taps of the first spatial axis become channels, and its outputs become images.
Tensor conv_with_one_axis_less(const Tensor& x, const Tensor& weights,
                               const std::optional<Tensor>& bias, const ConvOptions& options) {
    const Shape& shape = x.shape();
    const auto axes = sliding_axes(axes_from(shape, 2), window_of(options, weights.shape()));
    const SlidingAxis& depth = axes[0];
    const Shape plane = axes_from(shape, 3);
    const Tensor planes = pad_axis(reshape(x, {shape[0], shape[1], shape[2], plane.count()}), 2,
                                   depth.pad_start, depth.pad_end);
    const Tensor taps = with_axis(iota(x.device(), depth.output, depth.stride), 1) +
                        iota(x.device(), depth.kernel, depth.dilation);
    const Tensor images =
        reshape(move_axis(pick(planes, taps, 2), 2, 1),
                joined({{shape[0] * depth.output, shape[1] * depth.kernel}, plane}));

    const Shape& filter = weights.shape();
    const PoolOptions rest = options_for(std::span(axes).subspan(1), {});
    const Tensor y =
        conv(images,
             reshape(weights, joined({{filter[0], filter[1] * filter[2]}, axes_from(filter, 3)})),
             bias, {rest.strides, rest.pads, rest.dilations, options.groups});
    return move_axis(reshape(y, joined({{shape[0], depth.output}, axes_from(y.shape(), 1)})), 1, 2);
}

Tensor conv_by_windows(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                       const ConvOptions& options) {
    const Windows windows(x.device(), axes_from(x.shape(), 2), window_of(options, weights.shape()));
    const Tensor patches = move_axis(windows.cells_of(x, 0), 3, 2);
    return with_bias(windows.as_images(grouped_product(weights, patches, options.groups)), bias);
}

Tensor pool(PoolKind kind, const Tensor& x, const PoolOptions& options);

/// A maximum or an average over a box is one over its planes of those within each plane.
Tensor pool_in_two_passes(PoolKind kind, const Tensor& x, const PoolOptions& options) {
    const Shape& shape = x.shape();
    const auto axes = sliding_axes(axes_from(shape, 2), options);
    const Tensor planes =
        pool(kind, reshape(x, joined({{shape[0], shape[1] * shape[2]}, axes_from(shape, 3)})),
             options_for(std::span(axes).subspan(1), options));
    const Shape plane = axes_from(planes.shape(), 2);
    const Tensor y = pool(kind, reshape(planes, {shape[0], shape[1], shape[2], plane.count()}),
                          options_for(std::array{axes[0], SlidingAxis{}}, options));
    return reshape(y, joined({{shape[0], shape[1], axes[0].output}, plane}));
}

/// Large windows that overlap are pooled across and then down, at the cost of their sides.
Tensor max_of_planes(const Pool& op, const Tensor& x) {
    infer(op, std::array{x.type()});
    const SlidingWindow s = op.geometry(std::array{x.type()});
    if (s.y.kernel <= 2 * s.y.stride || s.x.kernel <= 2 || s.y.kernel * s.x.kernel < 49) {
        return dispatch(op, {x});
    }
    const auto along_axes = [&](const Tensor& images, const SlidingAxis& y, const SlidingAxis& z) {
        PoolOptions options = options_for(std::array{y, z}, op.options);
        options.layout = op.options.layout;
        return dispatch(Pool{op.kind, options}, {images});
    };
    return along_axes(along_axes(x, {}, s.x), s.y, {});
}

Tensor pool(PoolKind kind, const Tensor& x, const PoolOptions& options) {
    const Pool op{kind, options};
    if (has_kernel(x)) {
        return kind == PoolKind::max && x.shape().rank() == 4 ? max_of_planes(op, x)
                                                              : dispatch(op, {x});
    }
    const auto composed = [&](const Tensor& images) {
        if (x.dtype() != DType::f64) {
            return pool_in_two_passes(kind, images, options);
        }
        const Windows windows(x.device(), axes_from(images.shape(), 2), options);
        return windows.as_images(kind == PoolKind::max
                                     ? max(windows.cells_of(images, -infinity), {3})
                                     : sum(windows.cells_of(images, 0), {3}) /
                                           cast(windows.cells, DType::f64));
    };
    return in_context(op.name(), [&] { return with_channels_first(x, options.layout, composed); });
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
            const ConvOptions& options) {
    const int rank = x.shape().rank();
    require(!is_8_bit_integer(x.dtype()), "conv: takes floats, not {}; see conv_integer",
            x.dtype());
    if (has_kernel(x)) {
        const Shape outputs{weights.shape().rank() > 0 ? weights.shape()[0] : 0};
        return dispatch(
            Conv{options},
            {x, weights,
             bias ? *bias : Tensor::full(weights.device(), {weights.dtype(), outputs}, 0)});
    }
    require(weights.shape().rank() == rank, "conv: the input {} needs weights of rank {}, not {}",
            x.shape(), rank, weights.shape());
    const auto composed = [&](const Tensor& images) {
        return (x.dtype() == DType::f64 ? conv_by_windows : conv_with_one_axis_less)(
            images, weights, bias, options);
    };
    return in_context("conv", [&] { return with_channels_first(x, options.layout, composed); });
}

Tensor max_pool(const Tensor& x, const PoolOptions& options) {
    return pool(PoolKind::max, x, options);
}

Tensor average_pool(const Tensor& x, const PoolOptions& options) {
    return pool(PoolKind::average, x, options);
}

Tensor global_max_pool(const Tensor& x, Layout layout) {
    return max(x, spatial_axes("global_max_pool", x, layout), true);
}

Tensor global_average_pool(const Tensor& x, Layout layout) {
    return mean(x, spatial_axes("global_average_pool", x, layout), true);
}

}  // namespace tandem
