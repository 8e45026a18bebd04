// Products, convolution, pooling, normalisation and sampling.
#include <nanobind/stl/string_view.h>

#include "operator.hpp"

namespace tandem::python {
namespace {

using std::int64_t;

AutoPad auto_pad_of(Word word) {
    static constexpr const char* words[] = {"none", "same_upper", "same_lower"};
    return choose<AutoPad>(word, "auto_pad", words);
}

Interpolation mode_of(Word word) {
    static constexpr const char* words[] = {"nearest", "linear", "cubic"};
    return choose<Interpolation>(word, "mode", words);
}

void bind_products(nb::module_& module) {
    const auto scaled = [](In a, In b, Maybe c, float alpha, float beta, bool flip_a, bool flip_b) {
        return gemm(a, b, c, {alpha, beta, flip_a, flip_b});
    };
    const auto attend = [](In queries, In keys, In values, Maybe mask, std::optional<float> scale,
                           bool causal, int64_t past, std::optional<int64_t> window, float soft_cap,
                           Maybe lengths, Maybe sinks) {
        return attention(queries, keys, values, mask,
                         {scale, causal, past, window, soft_cap, lengths, sinks});
    };
    const auto by_blocks = [](In x, In codes, In scales, Maybe zeros, int bits, int64_t block_size,
                              Word codebook, bool int8) {
        static constexpr const char* words[] = {"integers", "fp4", "nf4"};
        return block_matmul(
            x, {codes,
                scales,
                zeros,
                {bits, block_size, choose<Codebook>(codebook, "codebook", words), int8}});
    };
    define(
        module, "block_matmul", by_blocks, "x"_a, "codes"_a, "scales"_a, "zeros"_a = nb::none(),
        nb::kw_only(), "bits"_a = 4, "block_size"_a = 32, "codebook"_a = "integers",
        "int8_activations"_a = false,
        "x times the transpose of weights that are quantised in blocks, as MatMulNBits has them.");
    define(module, "update_rows", update_rows, "cache"_a, "rows"_a, "offsets"_a,
           "A cache [batch, heads, capacity, head_dim], with rows written from the offsets on.");
    define(module, "matmul", matmul, "a"_a, "b"_a, "a @ b, as in NumPy.");
    define(module, "matmul_integer", matmul_integer, "a"_a, "b"_a, "a_zero"_a = nb::none(),
           "b_zero"_a = nb::none(),
           "The exact i32 product of 8-bit matrices less their zero points.");
    define(module, "gemm", scaled, "a"_a, "b"_a, "c"_a = nb::none(), nb::kw_only(), "alpha"_a = 1.0,
           "beta"_a = 1.0, "transpose_a"_a = false, "transpose_b"_a = false,
           "alpha * a @ b + beta * c, for matrices.");
    const auto contract = [](Word equation, const nb::args& operands) {
        return operator_of(einsum)(equation, nb::cast<std::vector<ArrayLike>>(operands));
    };
    module.def(
        "einsum", contract,
        nb::sig("def einsum(equation: str, /, *operands: tandem._types.ArrayLike) -> Tensor"),
        "NumPy's einsum.");
    define(module, "attention", attend, "queries"_a, "keys"_a, "values"_a, "mask"_a = nb::none(),
           nb::kw_only(), "scale"_a = nb::none(), "causal"_a = false, "past"_a = 0,
           "window"_a = nb::none(), "soft_cap"_a = 0.0, "lengths"_a = nb::none(),
           "sinks"_a = nb::none(),
           "softmax(scale Q K^T + mask) V, for tensors of [batch, heads, tokens, head_dim].");
    define(module, "rotary_embedding", rotary_embedding, "x"_a, "cosines"_a, "sines"_a,
           "interleaved"_a = false, "Rotates pairs at the start of each row.");
}

void bind_windows(nb::module_& module) {
    const auto strides = "strides"_a = nb::tuple();
    const auto pads = "pads"_a = nb::tuple();
    const auto dilations = "dilations"_a = nb::tuple();
    const auto groups = "groups"_a = 1;
    const auto auto_pad = "auto_pad"_a = "none";
    const auto layout = "layout"_a = "channels_first";

    const auto convolve = [](In x, In weights, Maybe bias, List s, List p, List d, int64_t g,
                             Word padding, Word order) {
        return conv(x, weights, bias, {s, p, d, g, auto_pad_of(padding), layout_of(order)});
    };
    define(
        module, "conv", convolve, "x"_a, "weights"_a, "bias"_a = nb::none(), nb::kw_only(), strides,
        pads, dilations, groups, auto_pad, layout,
        "Convolution with weights [outputs, inputs / groups, kernel...]. `pads` has every axis's "
        "start and then every end.");

    const auto integers = [](In x, In weights, Maybe x_zero, Maybe weights_zero, List s, List p,
                             List d, int64_t g, Word padding, Word order) {
        return conv_integer(x, weights, x_zero, weights_zero,
                            {s, p, d, g, auto_pad_of(padding), layout_of(order)});
    };
    define(module, "conv_integer", integers, "x"_a, "weights"_a, "x_zero"_a = nb::none(),
           "weights_zero"_a = nb::none(), nb::kw_only(), strides, pads, dilations, groups, auto_pad,
           layout, "The exact i32 convolution of 8-bit tensors less their zero points.");

    const auto transposed = [](In x, In weights, Maybe bias, List s, List p, List d, int64_t g,
                               List extra) {
        return conv_transpose(x, weights, bias, {s, p, d, g, extra});
    };
    define(module, "conv_transpose", transposed, "x"_a, "weights"_a, "bias"_a = nb::none(),
           nb::kw_only(), strides, pads, dilations, groups, "output_padding"_a = nb::tuple(),
           "Transposed convolution with weights [inputs, outputs / groups, kernel...].");

    const auto greatest = [](In x, List kernel, List s, List p, List d, bool ceil, Word padding,
                             Word order) {
        return max_pool(x, {kernel, s, p, d, ceil, false, auto_pad_of(padding), layout_of(order)});
    };
    define(module, "max_pool", greatest, "x"_a, "kernel"_a, nb::kw_only(), strides, pads, dilations,
           "ceil_mode"_a = false, auto_pad, layout, "The greatest value of each window.");

    const auto average = [](In x, List kernel, List s, List p, List d, bool ceil, bool zeros,
                            Word padding, Word order) {
        return average_pool(x,
                            {kernel, s, p, d, ceil, zeros, auto_pad_of(padding), layout_of(order)});
    };
    define(module, "average_pool", average, "x"_a, "kernel"_a, nb::kw_only(), strides, pads,
           dilations, "ceil_mode"_a = false, "count_include_pad"_a = false, auto_pad, layout,
           "The mean of each window.");

    define(
        module, "global_max_pool",
        [](In x, Word order) { return global_max_pool(x, layout_of(order)); }, "x"_a, layout,
        "The greatest value of each channel.");
    define(
        module, "global_average_pool",
        [](In x, Word order) { return global_average_pool(x, layout_of(order)); }, "x"_a, layout,
        "The mean of each channel.");
}

void bind_norms(nb::module_& module) {
    const auto epsilon = "epsilon"_a = 1e-5;
    const auto batch = [](In x, In scale, In bias, In centre, In variance, float least,
                          Word layout) {
        return batch_norm(x, scale, bias, centre, variance, least, layout_of(layout));
    };
    define(module, "batch_norm", batch, "x"_a, "scale"_a, "bias"_a, "mean"_a, "variance"_a, epsilon,
           "layout"_a = "channels_first", "(x - mean) / sqrt(variance + epsilon) * scale + bias");
    define(module, "layer_norm", layer_norm, "x"_a, "scale"_a = nb::none(), "bias"_a = nb::none(),
           "axis"_a = -1, epsilon,
           "Normalises the axes from `axis` on, and then scales and shifts them.");
    define(module, "rms_norm", rms_norm, "x"_a, "scale"_a = nb::none(), "axis"_a = -1, epsilon,
           "x / sqrt(mean(x ** 2) + epsilon) * scale, over the axes from `axis` on.");
    define(module, "group_norm", group_norm, "x"_a, "groups"_a, "scale"_a, "bias"_a, epsilon,
           "Normalises each group of channels of each channels-first image.");
}

Tensor resized(In x, const Shape& shape, Word mode, Word coordinates, Word rounding, float cubic_a,
               bool antialias, bool exclude_outside) {
    static constexpr const char* places[] = {"half_pixel",         "half_pixel_symmetric",
                                             "pytorch_half_pixel", "half_pixel_for_nearest",
                                             "align_corners",      "asymmetric"};
    static constexpr const char* roundings[] = {"half_down", "half_up", "floor", "ceil"};
    return resize(
        x, shape,
        {mode_of(mode), choose<Coordinates>(coordinates, "coordinates", places),
         choose<Rounding>(rounding, "rounding", roundings), cubic_a, antialias, exclude_outside});
}

void bind_sampling(nb::module_& module) {
    static constexpr const char* paddings[] = {"zeros", "border", "reflection"};
    static constexpr const char* bins[] = {"average", "max"};
    const auto sample = [](In x, In grid, Word mode, Word padding, bool align_corners) {
        return grid_sample(
            x, grid,
            {mode_of(mode), choose<GridPadding>(padding, "padding", paddings), align_corners});
    };
    const auto align = [](In x, In boxes, In batch_indices, int64_t height, int64_t width,
                          int64_t samples, float scale, bool half_pixel, Word mode) {
        return roi_align(x, boxes, batch_indices, height, width,
                         {samples, scale, half_pixel, choose<RoiMode>(mode, "mode", bins)});
    };
    define(module, "resize", resized, "x"_a, "shape"_a, "mode"_a = "linear", nb::kw_only(),
           "coordinates"_a = "half_pixel", "rounding"_a = "half_down", "cubic_a"_a = -0.75,
           "antialias"_a = false, "exclude_outside"_a = false,
           "Interpolates each axis to a new extent, as ONNX does: 'nearest', 'linear' or 'cubic'.");
    define(module, "grid_sample", sample, "x"_a, "grid"_a, "mode"_a = "linear", nb::kw_only(),
           "padding"_a = "zeros", "align_corners"_a = false,
           "Reads [batch, channels, ...] at the points of a grid, which run from -1 to 1.");
    define(module, "roi_align", align, "x"_a, "boxes"_a, "batch_indices"_a, "height"_a, "width"_a,
           nb::kw_only(), "samples"_a = 0, "scale"_a = 1.0, "half_pixel"_a = true,
           "mode"_a = "average",
           "Pools boxes (x1, y1, x2, y2), each from the image that `batch_indices` names.");
}

}  // namespace

void bind_layers(nb::module_& module) {
    bind_products(module);
    bind_windows(module);
    bind_norms(module);
    bind_sampling(module);
}

}  // namespace tandem::python
