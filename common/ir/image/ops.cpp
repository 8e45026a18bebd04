// The image operators' shape rules.
#include "image/ops.hpp"

#include <algorithm>
#include <cmath>

#include "fail.hpp"

namespace tandem::imaging {
namespace {

const char* word_for(Color color) { return color_names[static_cast<int>(color)]; }

void check_finite(std::span<const float> values, const char* what) {
    require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
            "{} must be finite", what);
}

void check_level(float value, DType dtype) {
    require(dtype != DType::u8 || (value >= 0 && value <= 255 && value == std::floor(value)),
            "the value {} does not fit a u8 image", value);
}

TensorType checked(const TensorType& images, const Border& outside = {}) {
    check_pixels(images);
    check_channels(images);
    check_level(outside.value, images.dtype);
    return images;
}

}  // namespace

void check_size(Extent size) {
    require(size.height > 0 && size.width > 0, "an image of {} x {} is empty", size.height,
            size.width);
    require(
        is_within_limits(size),
        "an image of {} x {} is too large: it must have under 2^29 pixels, and sides of up to {}",
        size.height, size.width, longest_side);
}

void check_pixels(const TensorType& images) {
    require(images.dtype == DType::u8 || images.dtype == DType::f32,
            "an image is u8 or f32, not {}", images.dtype);
    require(images.shape.rank() == 4, "an image is HW, HWC or NHWC, not {}", images.shape);
    require(images.shape[0] > 0, "the batch of images is empty");
    check_size({images.shape[1], images.shape[2]});
}

void check_channels(const TensorType& images) {
    const int64_t channels = images.shape[3];
    require(channels == 1 || channels == 3 || channels == 4,
            "an image has 1, 3 or 4 channels, on its last axis, not {}", channels);
}

void check_window(Extent window) {
    for (const int64_t side : {window.height, window.width}) {
        require(side > 0 && side <= widest_window, "a filter's size is from 1 to {}, not {}",
                widest_window, side);
        require(side % 2 == 1, "a filter's size must be odd, and {} is even", side);
    }
}

Extent picture_in(const Shape& frames, Color color) {
    return {has_planes(color) ? frames[1] / 3 * 2 : frames[1],
            frames[2] * frames[3] / channels_of(color)};
}

void ConvertColor::check(const TensorType& frames, Extent picture) const {
    check_pixels(frames);
    require(frames.shape[3] <= 4, "a frame has up to 4 channels, not {}", frames.shape[3]);
    require(!is_yuv(to), "can convert from {}, but not to it", word_for(to));
    if (is_yuv(from)) {
        require(frames.dtype == DType::u8, "{} is u8, not {}", word_for(from), frames.dtype);
        require(picture.width % 2 == 0, "{} has an even width, not {}", word_for(from),
                picture.width);
        require(!has_planes(from) || frames.shape[1] % 3 == 0,
                "{} has 3 rows for every 2 of the picture's, and so cannot have {}", word_for(from),
                frames.shape[1]);
    }
    check_size(picture);
    const Extent room = picture_in(frames.shape, from);
    require(picture.height <= room.height && picture.width <= room.width,
            "the frame has room for {} x {} pixels of {}, not {} x {}", room.height, room.width,
            word_for(from), picture.height, picture.width);
}

TensorType ConvertColor::infer(TensorTypes inputs) const {
    const Shape& shape = inputs[0].shape;
    check_pixels(inputs[0]);
    require(shape[3] == channels_of(from), "{} has {} channel{}, but the image has {}",
            word_for(from), channels_of(from), channels_of(from) == 1 ? "" : "s", shape[3]);
    const Extent picture = picture_in(shape, from);
    check(inputs[0], picture);
    return {inputs[0].dtype, {shape[0], picture.height, picture.width, channels_of(to)}};
}

TensorType Resize::infer(TensorTypes inputs) const {
    color.check(inputs[0], picture);
    check_size(resized);
    check_size(output);
    require(origin.height < resized.height && origin.height > -output.height &&
                origin.width < resized.width && origin.width > -output.width,
            "the output has none of the picture");
    check_level(fill, inputs[0].dtype);
    require(to_f32 || (factors == Resize{}.factors && shifts == Resize{}.shifts),
            "only f32 is normalised");
    check_finite(factors, "each factor");
    check_finite(shifts, "each shift");
    const int64_t images = inputs[0].shape[0];
    const int64_t channels = channels_of(color.to);
    return {to_f32 ? DType::f32 : inputs[0].dtype,
            planar ? Shape{images, channels, output.height, output.width}
                   : Shape{images, output.height, output.width, channels}};
}

TensorType Warp::infer(TensorTypes inputs) const {
    const auto [dtype, shape] = checked(inputs[0], outside);
    check_size(output);
    check_finite(matrix, "the matrix's inverse");
    return {dtype, {shape[0], output.height, output.width, shape[3]}};
}

TensorType Separable::infer(TensorTypes inputs) const {
    const auto [dtype, shape] = checked(inputs[0], outside);
    check_window(window());
    check_finite(down, "each weight");
    check_finite(across, "each weight");
    return {to_i16 && dtype == DType::u8 ? DType::i16 : dtype, shape};
}

TensorType Filter::infer(TensorTypes inputs) const {
    check_window(window);
    require(std::ssize(weights) == window.height * window.width,
            "its weights do not fill its window");
    check_finite(weights, "each weight");
    return checked(inputs[0], outside);
}

TensorType Morphology::infer(TensorTypes inputs) const {
    check_window(window);
    return checked(inputs[0], outside);
}

TensorType Median::infer(TensorTypes inputs) const {
    check_window({size, size});
    require(size == 3 || size == 5, "the size must be 3 or 5, not {}", size);
    return checked(inputs[0], outside);
}

TensorType MarkEdges::infer(TensorTypes inputs) const {
    const Shape shape = checked(inputs[0]).shape;
    require(!std::isnan(low) && !std::isnan(high), "a threshold is NaN");
    return {DType::u8, {shape[0], shape[1], shape[2], 1}};
}

TensorType LinkEdges::infer(TensorTypes inputs) {
    check_pixels(inputs[0]);
    require(inputs[0].dtype == DType::u8 && inputs[0].shape[3] == 1, "takes one channel of u8");
    return inputs[0];
}

TensorType Lookup::infer(TensorTypes inputs) {
    const auto [dtype, shape] = checked(inputs[0]);
    const auto& [entry, tables] = inputs[1];
    require(dtype == DType::u8, "takes a u8 image, not {}", dtype);
    require(entry == DType::u8 || entry == DType::f32, "a table is u8 or f32, not {}", entry);
    require(tables.rank() == 3 && tables[2] == 256 && (tables[1] == 1 || tables[1] == shape[3]) &&
                (tables[0] == 1 || tables[0] == shape[0]),
            "the tables must broadcast to {}, with 256 entries each, not {}",
            Shape{shape[0], shape[3], 256}, tables);
    return {entry, shape};
}

TensorType Histogram::infer(TensorTypes inputs) const {
    const Shape shape = checked(inputs[0]).shape;
    require(bins > 0 && bins <= most_bins, "there are from 1 to {} bins, not {}", most_bins, bins);
    require(low < high && std::isfinite(high - low) &&
                std::isfinite(static_cast<float>(bins) / (high - low)),
            "cannot divide the range from {} to {} into bins", low, high);
    return {DType::i32, {shape[0], shape[3], bins}};
}

TensorType Equalizer::infer(TensorTypes inputs) {
    const auto& [dtype, shape] = inputs[0];
    require(dtype == DType::i32 && shape.rank() == 3 && shape[2] == 256,
            "takes i32 counts of [images, channels, 256], not {}", inputs[0]);
    return {DType::u8, shape};
}

TensorType Integral::infer(TensorTypes inputs) {
    const auto [dtype, shape] = checked(inputs[0]);
    const DType whole = shape[1] * shape[2] * 255 <= INT32_MAX ? DType::i32 : DType::i64;
    return {dtype == DType::u8 ? whole : DType::f64,
            {shape[0], shape[1] + 1, shape[2] + 1, shape[3]}};
}

}  // namespace tandem::imaging

namespace tandem {

const char* ImageOp::name() const {
    return std::visit([](const auto& op) { return op.name(); }, kind);
}

TensorType ImageOp::infer(TensorTypes inputs) const {
    const size_t count = std::holds_alternative<imaging::Lookup>(kind) ? 2 : 1;
    require(inputs.size() == count, "takes {} input(s), not {}", count, inputs.size());
    return std::visit([&](const auto& op) { return op.infer(inputs); }, kind);
}

bool ImageOp::operator==(const ImageOp& other) const { return kind == other.kind; }

}  // namespace tandem
