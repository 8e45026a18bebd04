#include "ops/spatial.hpp"

#include <algorithm>

#include "fail.hpp"
#include "ops/domain.hpp"

namespace tandem {
namespace {

// Keeps every product of two attributes far from overflow.
constexpr int64_t max_attribute = (int64_t{1} << 30);

void check_images(const Shape& images) {
    require(images.rank() >= 3, "the input needs batch, channel and spatial axes, but is {}",
            images);
    if (images.rank() > 4) {
        fail(ErrorCode::unsupported, "1-D and 2-D inputs are supported, but {} is {}-D", images,
             images.rank() - 2);
    }
}

/// An attribute with `count` values of at least `lowest`, which is also the default.
PerAxis checked_list(const char* name, std::span<const int64_t> values, int count, int64_t lowest) {
    if (values.empty()) {
        return filled(count, lowest);
    }
    require(std::ssize(values) == count, "{} needs {} values for this input, not {}", name, count,
            values.size());
    for (const int64_t value : values) {
        require(value >= lowest && value <= max_attribute, "{} must be from {} to {}, not {}", name,
                lowest, max_attribute, value);
    }
    return PerAxis(values);
}

void pad_to_same(SlidingAxis& axis, AutoPad side) {
    const int64_t needed = (ceil_div(axis.input, axis.stride) - 1) * axis.stride + span_of(axis);
    const int64_t total = std::max<int64_t>(needed - axis.input, 0);
    axis.pad_start = side == AutoPad::same_upper ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_start;
}

int64_t output_extent(const SlidingAxis& axis, bool ceil_mode) {
    const int64_t padded = axis.input + axis.pad_start + axis.pad_end;
    const int64_t room = padded - span_of(axis) + (ceil_mode ? axis.stride - 1 : 0);
    require(room >= 0, "the kernel spans {} cells, but the padded input has only {}", span_of(axis),
            padded);
    const int64_t last = room / axis.stride;
    const bool starts_outside = ceil_mode && last * axis.stride >= axis.input + axis.pad_start;
    return starts_outside ? last : last + 1;
}

SlidingWindow slide(const Shape& images, const PoolOptions& options) {
    const bool channels_last = options.layout == Layout::channels_last;
    const int first = channels_last ? 1 : 2;
    const int64_t channels = images[channels_last ? -1 : 1];
    const auto axes = sliding_axes(axes_between(images, first, first + images.rank() - 2), options);
    return {.batch = images[0],
            .input_channels = channels,
            .output_channels = channels,
            .y = axes.size() == 2 ? axes[0] : SlidingAxis{},
            .x = axes.back()};
}

Shape output_shape(const SlidingWindow& sliding, int rank, Layout layout) {
    Shape shape{sliding.batch};
    if (layout == Layout::channels_first) {
        shape.push_back(sliding.output_channels);
    }
    if (rank == 4) {
        shape.push_back(sliding.y.output);
    }
    shape.push_back(sliding.x.output);
    if (layout == Layout::channels_last) {
        shape.push_back(sliding.output_channels);
    }
    return shape;
}

/// `before`, then the axes [first, last), then `after`.
PerAxis permutation(PerAxis before, int first, int last, const PerAxis& after) {
    for (int axis = first; axis < last; ++axis) {
        before.push_back(axis);
    }
    for (const int64_t axis : after) {
        before.push_back(axis);
    }
    return before;
}

}  // namespace

std::vector<SlidingAxis> sliding_axes(const Shape& extents, const PoolOptions& options) {
    const int count = extents.rank();
    extents.count();  // Throws if no tensor can have them.
    require(!options.kernel.empty(), "the kernel size must be given");
    const PerAxis kernel = checked_list("the kernel size", options.kernel, count, 1);
    const PerAxis strides = checked_list("strides", options.strides, count, 1);
    const PerAxis dilations = checked_list("dilations", options.dilations, count, 1);
    const PerAxis pads = checked_list("pads", options.pads, 2 * count, 0);
    require(options.auto_pad == AutoPad::none || pads == filled(2 * count, 0),
            "give either pads or auto_pad, not both");

    std::vector<SlidingAxis> axes;
    for (int i = 0; i < count; ++i) {
        SlidingAxis axis{.input = extents[i],
                         .kernel = kernel[i],
                         .stride = strides[i],
                         .dilation = dilations[i],
                         .pad_start = pads[i],
                         .pad_end = pads[count + i]};
        if (options.auto_pad != AutoPad::none) {
            pad_to_same(axis, options.auto_pad);
        }
        axis.output = output_extent(axis, options.ceil_mode);
        axes.push_back(axis);
    }
    return axes;
}

PoolOptions window_of(const ConvOptions& options, const Shape& weights) {
    return {.kernel = {weights.begin() + 2, weights.end()},
            .strides = options.strides,
            .pads = options.pads,
            .dilations = options.dilations,
            .auto_pad = options.auto_pad,
            .layout = options.layout};
}

SlidingWindow Conv::geometry(TensorTypes inputs) const {
    const Shape& images = inputs[0].shape;
    const Shape& weights = inputs[1].shape;
    const int64_t groups = options.groups;
    check_images(images);
    require(weights.rank() == images.rank(), "the input {} needs weights of rank {}, not {}",
            images, images.rank(), weights);
    require(groups >= 1 && weights[0] % groups == 0,
            "groups must be positive and divide the {} output channels, but is {}", weights[0],
            groups);

    SlidingWindow sliding = slide(images, window_of(options, weights));
    const int64_t needed = Shape{weights[1], groups}.count();
    require(sliding.input_channels == needed,
            "the input has {} channels, but weights of shape {} with groups = {} need {}",
            sliding.input_channels, weights, groups, needed);
    require(is_8_bit_integer(inputs[0].dtype) || inputs[2].shape == Shape{weights[0]},
            "the bias must have the shape [{}], not {}", weights[0], inputs[2].shape);
    sliding.output_channels = weights[0];
    sliding.groups = groups;
    return sliding;
}

TensorType Conv::infer(TensorTypes inputs) const {
    const TensorTypes alike = inputs.first(inputs[2].dtype == DType::f32 ? 2 : 3);
    return {is_8_bit_integer(inputs[0].dtype) ? quantized_dtype(inputs) : layer_dtype(alike),
            output_shape(geometry(inputs), inputs[0].shape.rank(), options.layout)};
}

std::vector<TensorType> ConvPair::depthwise_inputs(TensorTypes inputs) {
    return {pointwise().infer(inputs.first(3)), inputs[3], inputs[4]};
}

SlidingWindow Pool::geometry(TensorTypes inputs) const {
    check_images(inputs[0].shape);
    const SlidingWindow sliding = slide(inputs[0].shape, options);
    for (const SlidingAxis& axis : {sliding.y, sliding.x}) {
        const int64_t pad = std::max(axis.pad_start, axis.pad_end);
        require(pad < span_of(axis), "a pad of {} must be less than the kernel's span of {}", pad,
                span_of(axis));
    }
    return sliding;
}

TensorType Pool::infer(TensorTypes inputs) const {
    const bool integers = kind == PoolKind::max && is_integer(inputs[0].dtype);
    return {integers ? inputs[0].dtype : layer_dtype(inputs),
            output_shape(geometry(inputs), inputs[0].shape.rank(), options.layout)};
}

bool is_depthwise(const SlidingWindow& conv) {
    return conv.groups > 1 && conv.groups == conv.input_channels &&
           conv.groups == conv.output_channels;
}

bool is_pointwise(const SlidingWindow& conv) {
    const auto in_place = [](const SlidingAxis& axis) {
        return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
    };
    return in_place(conv.y) && in_place(conv.x);
}

int64_t gemm_k_of(const SlidingWindow& conv) {
    return conv.y.kernel * conv.x.kernel * (conv.input_channels / conv.groups);
}

PerAxis to_channels_last(int rank) { return permutation({0}, 2, rank, {1}); }
PerAxis to_channels_first(int rank) { return permutation({0, rank - 1}, 1, rank - 1, {}); }
PerAxis to_outputs_last(int rank) { return permutation({}, 2, rank, {1, 0}); }

}  // namespace tandem
