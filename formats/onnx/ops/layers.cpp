// Convolution and pooling.
#include "onnx/ops/layers.hpp"

#include "functions/indexing.hpp"
#include "functions/taps.hpp"
#include "functions/windows.hpp"

namespace tandem::onnx {
namespace {

Results import_conv(const Call& call) {
    const ConvOptions options = conv_options(call, call[1]);
    const auto product = both_quantized(call)
                             ? quantized_conv(*call.quantized(0), *call.quantized(1), options)
                             : std::nullopt;
    return product ? with_bias(as(*product, call[0].dtype()), call.optional(2))
                   : conv(call[0], call[1], call.optional(2), options);
}

Results import_conv_transpose(const Call& call) {
    const ConvOptions given = conv_options(call, call[1]);
    ConvTransposeOptions options{given.strides, given.pads, given.dilations, given.groups,
                                 call.integers("output_padding")};
    Integers wanted = call.integers("output_shape");
    if (wanted.empty() && given.auto_pad == AutoPad::none) {
        return conv_transpose(call[0], call[1], call.optional(2), options);
    }

    const Shape extents = axes_from(call[0].shape(), 2);
    const int count = extents.rank();
    const auto entry = [&](const Integers& list, int axis, int64_t missing) {
        require(list.empty() || std::ssize(list) >= count, "a list needs {} values, not {}", count,
                list.size());
        return list.empty()
                   ? missing
                   : std::clamp<int64_t>(list[list.size() - count + axis], INT32_MIN, INT32_MAX);
    };
    options.pads.assign(size_t{2} * count, 0);
    for (int i = 0; i < count; ++i) {
        const int64_t stride = entry(options.strides, i, 1);
        const int64_t dilation = entry(options.dilations, i, 1);
        const int64_t spread = Shape{extents[i], stride}.count();
        const int64_t span = Shape{call[1].shape()[2 + i], dilation}.count() - dilation + 1;
        const int64_t whole = spread - stride + entry(options.output_padding, i, 0) + span;
        const int64_t total = whole - entry(wanted, i, spread);
        options.pads[i] = total <= 0                              ? 0
                          : given.auto_pad == AutoPad::same_upper ? total / 2
                                                                  : total - total / 2;
        options.pads[count + i] = total - options.pads[i];
    }
    return conv_transpose(call[0], call[1], call.optional(2), options);
}

Tensor deformed_conv(const Tensor& x, const Call& call) {
    const Shape& shape = x.shape();
    const Shape extents = axes_from(shape, 2);
    const ConvOptions options = conv_options(call, call[1]);
    const auto axes = sliding_axes(extents, window_of(options, call[1].shape()));
    const Shape kernel = axes_from(call[1].shape(), 2);
    const Shape outputs = axes_from(call[2].shape(), 2);
    const int64_t sets = call.integer("offset_group", 1);
    require(sets > 0 && shape[1] % sets == 0, "{} offset groups do not divide {} channels", sets,
            shape[1]);

    const Shape points{shape[0] * sets, kernel.count(), outputs.count()};
    const Tensor offsets =
        reshape(as(call[2], x.dtype()), {points[0], points[1], extents.rank(), points[2]});
    const Tensor mask = call.optional(4) ? reshape(as(call[4], x.dtype()), points)
                                         : scalar_tensor(call.host(), x.dtype(), 1);
    Taps taps{along(iota(call.host(), points[0]), 0, 4), with_axis(mask, -1)};
    for (int i = 0; i < extents.rank(); ++i) {
        require(outputs[i] == axes[i].output, "the offsets {} do not fit the output",
                call[2].shape());
        const auto spread = [&](const Shape& box, int64_t step) {
            return flattened(
                broadcast_to(along(iota(call.host(), box[i], step), i, box.rank()), box));
        };
        const Tensor regular = with_axis(spread(kernel, axes[i].dilation), 1) +
                               spread(outputs, axes[i].stride) - axes[i].pad_start;
        taps = crossed(
            taps,
            within(linear_taps(cast(regular, x.dtype()) + element(offsets, 2, i)), extents[i]),
            extents[i]);
    }

    const Tensor samples =
        resample(pixels_of(reshape(x, joined({{points[0], shape[1] / sets}, extents}))), taps, 0);
    const Tensor patches = move_axis(reshape(samples, joined({points, {shape[1] / sets}})), 3, 1);
    const Tensor y = grouped_product(as(call[1], x.dtype()),
                                     reshape(patches, {shape[0], shape[1], points[1], points[2]}),
                                     options.groups);
    return with_bias(reshape(y, joined({axes_between(y.shape(), 0, 2), outputs})),
                     call.optional(3) ? std::optional(as(call[3], x.dtype())) : std::nullopt);
}

Results import_causal_conv(const Call& call) {
    require(call[0].shape().rank() == 3, "the input needs batch, channel and time axes, but is {}",
            call[0].shape());
    const int64_t dilation = call.integer("dilation", 1);
    require(dilation > 0 && call[1].shape()[-1] > 0, "the kernel {} cannot have the dilation {}",
            call[1].shape(), dilation);
    const int64_t kept = Shape{call[1].shape()[-1] - 1, dilation}.count();
    const Tensor history =
        call.optional(3) ? concat({call[3], call[0]}, 2) : pad_axis(call[0], 2, kept, 0);
    const int64_t length = history.shape()[2];
    require(length == kept + call[0].shape()[2], "the state must hold {} steps", kept);
    const std::optional<Tensor> bias = call.optional(2);
    const ConvOptions options{.dilations = {kept > 0 ? dilation : 1}, .groups = call[0].shape()[1]};
    const Tensor y = length > kept ? conv(history, call[1], bias, options) : call[0];
    const bool gated =
        call.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
    return std::vector{gated ? silu(y) : y, part(history, 2, length - kept, length)};
}

Results import_max_pool(const Call& call) {
    const Tensor y = max_pool(call[0], pool_options(call));
    const bool column_major = call.flag("storage_order");
    if (!call.wants(1)) {
        return y;
    }
    const Shape& shape = call[0].shape();
    const Shape extents = axes_from(shape, 2);
    const std::vector<SlidingAxis> axes = sliding_axes(extents, pool_options(call));
    // One axis at a time, from the last, which finds the first best pixel in row-major order.
    Tensor best = call[0];
    Tensor positions;
    for (int i = extents.rank() - 1; i >= 0; --i) {
        const SlidingAxis& axis = axes[i];
        const Tensor found = dispatch(ArgBest{true, 2 + i, axis.kernel, axis.output,
                                              -axis.pad_start, axis.stride, axis.dilation},
                                      {best});
        const Tensor offsets = found * (column_major ? count_between(extents, 0, i)
                                                     : axes_from(extents, i + 1).count());
        positions =
            i + 1 == extents.rank() ? offsets : pick_each(positions, found, 2 + i) + offsets;
        best = i > 0 ? pick_each(best, found, 2 + i) : best;
    }
    const Tensor planes = reshape(iota(call.host(), shape[0] * shape[1], extents.count()),
                                  joined({{shape[0], shape[1]}, filled(extents.rank(), 1)}));
    return std::vector{y, positions + planes};
}

/// The indices count through the whole output, whether or not its shape is given.
Results import_max_unpool(const Call& call) {
    const Integers kernel = call.integers("kernel_shape");
    const Integers strides = call.integers("strides");
    const Integers pads = call.integers("pads");
    const int count = axes_from(call[0].shape(), 2).rank();
    const auto entry = [](const Integers& list, size_t i, int64_t missing) {
        return std::clamp<int64_t>(i < list.size() ? list[i] : missing, INT32_MIN, INT32_MAX);
    };
    Shape shape = call[0].shape();
    for (int i = 0; i < count; ++i) {
        const int64_t stride = entry(strides, i, 1);
        shape[2 + i] = Shape{shape[2 + i], stride}.count() - stride + entry(kernel, i, 1) -
                       entry(pads, i, 0) - entry(pads, count + i, 0);
    }
    shape = call.optional(2) ? Shape(*call.known_integers(2)) : shape;
    require(shape.rank() == count + 2, "the output cannot have the shape {}", shape);
    const Tensor zeros = Tensor::full(call.host(), {call[0].dtype(), {shape.count()}}, 0);
    return reshape(put_along_axis(zeros, flattened(call[1]), flattened(call[0]), 0), shape);
}

template <bool global>
Tensor lp_pool(const Tensor& x, const Call& call) {
    const auto p = static_cast<double>(call.integer("p", 2));
    const Tensor powers = power(abs(x), p);
    const Shape extents = axes_from(x.shape(), 2);
    if (global) {
        return power(
            extents.rank() > 0 ? sum(powers, axis_range(2, x.shape().rank()), true) : powers,
            1 / p);
    }
    const Windows windows(call.host(), extents, pool_options(call));
    return power(windows.as_images(sum(windows.cells_of(powers, 0), {3})), 1 / p);
}

/// For each pixel of an axis, its place in [kernel, windows] for each tap that lands on it.
Taps landings(const Device& host, const SlidingAxis& axis) {
    const Tensor taps = iota(host, axis.kernel);
    const Tensor starts =
        with_axis(iota(host, axis.input) + axis.pad_start, 1) - taps * axis.dilation;
    const Tensor windows = starts / axis.stride;
    const Tensor lands = equal(windows * axis.stride, starts) & greater_equal(windows, 0) &
                         less(windows, axis.output);
    return {where(lands, taps * axis.output + windows, 0), cast(lands, DType::f32)};
}

/// The blocks are added up one axis at a time, with the planes innermost.
Results import_col2im(const Call& call) {
    const Shape extents = required(call.known_integers(1), "image shape");
    const std::vector<SlidingAxis> axes =
        sliding_axes(extents, {.kernel = required(call.known_integers(2), "block shape"),
                               .strides = call.integers("strides"),
                               .pads = call.integers("pads"),
                               .dilations = call.integers("dilations")});
    Shape kernel;
    Shape windows;
    for (const SlidingAxis& axis : axes) {
        kernel.push_back(axis.kernel);
        windows.push_back(axis.output);
    }
    const Shape& shape = call[0].shape();
    require(extents.count() > 0 && shape.rank() == 3 && shape[1] % kernel.count() == 0 &&
                shape[2] == windows.count(),
            "the input {} does not fit {} blocks of {} cells", shape, windows.count(),
            kernel.count());

    const Shape batch{shape[0], shape[1] / kernel.count()};
    Tensor y =
        transpose(reshape(widened(call[0]), {batch.count(), kernel.count() * windows.count()}));
    int64_t inner = batch.count();
    for (int i = extents.rank() - 1; i >= 0; --i) {
        const Shape outer{count_between(kernel, 0, i), count_between(windows, 0, i)};
        y = move_axis(reshape(y, {outer[0], kernel[i], outer[1], windows[i] * inner}), 1, 2);
        y = resample(reshape(y, {outer.count(), kernel[i] * windows[i], inner}),
                     landings(call.host(), axes[i]), 1);
        inner *= extents[i];
    }
    return as(
        reshape(transpose(reshape(y, {extents.count(), batch.count()})), joined({batch, extents})),
        call[0].dtype());
}

/// What convolution and pooling both have.
PoolOptions window_options(const Call& call) {
    const Integers pads = call.integers("pads");
    return {.kernel = call.integers("kernel_shape"),
            .strides = call.integers("strides"),
            .pads = call.text("auto_pad", "") == "VALID" ? Integers{} : pads,
            .dilations = call.integers("dilations"),
            .auto_pad = call.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::none},
                                                          {"", AutoPad::none},
                                                          {"VALID", AutoPad::none},
                                                          {"SAME_UPPER", AutoPad::same_upper},
                                                          {"SAME_LOWER", AutoPad::same_lower}})};
}

}  // namespace

PoolOptions pool_options(const Call& call) {
    PoolOptions options = window_options(call);
    options.ceil_mode = call.flag("ceil_mode") && call.text("auto_pad", "") != "VALID";
    return options;
}

PoolOptions average_options(const Call& call) {
    PoolOptions options = pool_options(call);
    options.count_include_pad = call.flag("count_include_pad");
    return options;
}

ConvOptions conv_options(const Call& call, const Tensor& weights) {
    const PoolOptions window = window_options(call);
    require(axes_from(weights.shape(), 2) == Shape(window.kernel) || window.kernel.empty(),
            "kernel_shape is {}, but the weights are {}", window.kernel, weights.shape());
    return {window.strides, window.pads, window.dilations, call.integer("group", 1),
            window.auto_pad};
}

Importers layer_importers() {
    using C = const Call&;
    return {
        {"AveragePool", [](C c) -> Results { return average_pool(c[0], average_options(c)); }},
        {"CausalConvWithState", import_causal_conv},
        {"Col2Im", import_col2im},
        {"Conv", import_conv},
        {"ConvTranspose", import_conv_transpose},
        {"DeformConv", rounded_once<deformed_conv>},
        {"GlobalAveragePool", [](C c) -> Results { return global_average_pool(c[0]); }},
        {"GlobalLpPool", rounded_once<lp_pool<true>>},
        {"GlobalMaxPool", [](C c) -> Results { return global_max_pool(c[0]); }},
        {"LpPool", rounded_once<lp_pool<false>>},
        {"MaxPool", import_max_pool},
        {"MaxUnpool", import_max_unpool},
    };
}

}  // namespace tandem::onnx
