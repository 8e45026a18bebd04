#include <fmt/format.h>

#include <algorithm>

#include "pictures.hpp"

namespace tandem::pictures {
namespace {

using std::int64_t;

[[noreturn]] void refuse(const std::string& message) {
    throw Error(ErrorCode::invalid_argument, message);
}

struct InputForm {
    int64_t channels = 3;
    bool channels_last = false;
    std::optional<PictureSize> size{};
};

InputForm form_of(const ValueInfo& input) {
    const std::vector<Dimension> axes = input.shape.value_or(std::vector<Dimension>(4));
    const auto holds_channels = [&](size_t axis) {
        return axes[axis].extent == 1 || axes[axis].extent == 3;
    };
    if (axes.size() != 4 || (input.dtype != DType::f32 && input.dtype != DType::u8) ||
        (axes[1].extent && !holds_channels(1) && !holds_channels(3))) {
        refuse(
            fmt::format("an image needs an f32 or u8 input of rank 4 with 1 or 3 channels, not {}",
                        to_string(input)));
    }
    InputForm form{.channels_last = !holds_channels(1) && holds_channels(3)};
    form.channels = axes[form.channels_last ? 3 : 1].extent.value_or(3);
    const size_t height = form.channels_last ? 1 : 2;
    if (axes[height].extent && axes[height + 1].extent) {
        form.size = {*axes[height].extent, *axes[height + 1].extent};
    }
    return form;
}

/// Pixels of 16 bits as the image operators take them: f32 from 0 to 1, or else their high bytes.
Tensor pixels_for(const Tensor& frame, DType input) {
    if (frame.dtype() != DType::u16) {
        return frame;
    }
    return input == DType::f32 ? cast(frame, DType::f32) / 65535
                               : cast(right_shift(frame, 8), DType::u8);
}

}  // namespace

Tensor frame_of(const Picture& picture) {
    return Tensor::wrap_const_bytes(Device::open("cpu"),
                                    {picture.dtype, {picture.size.height, picture.size.width, 3}},
                                    std::as_bytes(std::span(picture.pixels)));
}

Tensor to_input(const Tensor& frame, const ValueInfo& input, const Preprocessing& steps) {
    const InputForm form = form_of(input);
    const int64_t height = frame.shape()[0];
    const int64_t width = frame.shape()[1];
    const int64_t own_side = std::min(height, width);
    const bool covers = !steps.resize && !steps.crop && form.size;
    const int64_t side = covers ? 0 : steps.resize.value_or(own_side);
    const PictureSize crop = steps.crop.value_or(
        form.size.value_or(PictureSize{height * side / own_side, width * side / own_side}));
    return image::preprocess(
        pixels_for(frame, input.dtype), {crop.height, crop.width},
        {.target = form.channels == 1 ? "gray" : "rgb",
         .fit = "crop",
         .shorter_side = side,
         .antialias = true,
         .mean = steps.mean,
         .std = steps.std,
         .dtype = input.dtype,
         .layout = form.channels_last ? Layout::channels_last : Layout::channels_first});
}

}  // namespace tandem::pictures
