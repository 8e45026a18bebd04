#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pictures.hpp"

namespace tandem::pictures {
namespace {

using std::int64_t;

constexpr int64_t max_side = 1 << 14;

[[noreturn]] void refuse(const std::string& message) {
    throw Error(ErrorCode::invalid_argument, message);
}

/// Resamples the middle axis of [outer, from, inner] with a triangle as wide as a target cell.
std::vector<std::uint8_t> resample(const std::vector<std::uint8_t>& source, int64_t outer,
                                   int64_t from, int64_t to, int64_t inner) {
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double radius = std::max(scale, 1.0);
    std::vector<std::uint8_t> target(outer * to * inner);
    std::vector<double> weights;
    for (int64_t cell = 0; cell < to; ++cell) {
        const double centre = (static_cast<double>(cell) + 0.5) * scale;
        const int64_t first = std::max<int64_t>(std::llround(centre - radius), 0);
        weights.clear();
        for (int64_t i = first; i < std::min<int64_t>(std::llround(centre + radius), from); ++i) {
            weights.push_back(
                std::max(0.0, 1 - std::abs(static_cast<double>(i) + 0.5 - centre) / radius));
        }
        const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
        for (int64_t line = 0; line < outer; ++line) {
            for (int64_t i = 0; i < inner; ++i) {
                const std::uint8_t* tap = &source[(line * from + first) * inner + i];
                double sum = 0;
                for (size_t t = 0; t < weights.size(); ++t) {
                    sum += weights[t] * tap[t * inner];
                }
                target[(line * to + cell) * inner + i] =
                    static_cast<std::uint8_t>(std::lround(sum / total));
            }
        }
    }
    return target;
}

struct InputForm {
    int64_t channels = 3;
    bool channels_last = false;
    std::optional<Size> size{};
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

Size scaled_size(Size size, const Preprocessing& steps, const std::optional<Size>& wanted) {
    const auto by = [&](int64_t numerator, int64_t denominator) {
        return Size{size.height * numerator / denominator, size.width * numerator / denominator};
    };
    if (steps.resize) {
        return by(std::clamp<int64_t>(*steps.resize, 0, max_side + 1),
                  std::min(size.height, size.width));
    }
    if (steps.crop || !wanted) {
        return size;
    }
    const bool by_height = wanted->height * size.width > wanted->width * size.height;
    return by_height ? by(wanted->height, size.height) : by(wanted->width, size.width);
}

Tensor per_channel(const Device& device, const char* name, const std::vector<float>& values,
                   int64_t channels) {
    if (values.size() != 1 && std::ssize(values) != channels) {
        refuse(fmt::format("the input has {} channel(s), but the {} has {} values", channels, name,
                           values.size()));
    }
    return Tensor::from(device, {std::ssize(values)}, values);
}

}  // namespace

Picture resized(const Picture& picture, Size size) {
    if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > max_side) {
        refuse(fmt::format("an image can be resized to sides from 1 to {}, not {} x {}", max_side,
                           size.height, size.width));
    }
    const auto narrowed =
        resample(picture.pixels, picture.size.height, picture.size.width, size.width, 3);
    return {size, resample(narrowed, 1, picture.size.height, size.height, size.width * 3)};
}

Tensor to_input(const Device& device, const Picture& picture, const ValueInfo& input,
                const Preprocessing& steps) {
    const InputForm form = form_of(input);
    const Size size = scaled_size(picture.size, steps, form.size);
    const Size crop = steps.crop.value_or(form.size.value_or(size));
    const bool same = size.height == picture.size.height && size.width == picture.size.width;
    const Picture scaled = same ? picture : resized(picture, size);
    if (crop.height < 1 || crop.width < 1 || crop.height > size.height || crop.width > size.width) {
        refuse(fmt::format("cannot crop {} x {} from an image of {} x {}", crop.height, crop.width,
                           size.height, size.width));
    }
    if (std::any_of(steps.std.begin(), steps.std.end(), [](float value) { return !(value > 0); })) {
        refuse("each standard deviation must be above 0");
    }

    const Device cpu = Device::open("cpu", {.threads = 1});
    const int64_t top = (size.height - crop.height) / 2;
    const int64_t left = (size.width - crop.width) / 2;
    Tensor x = Tensor::from(cpu, {1, size.height, size.width, 3}, scaled.pixels);
    x = cast(slice(x, {{1, top, top + crop.height}, {2, left, left + crop.width}}), DType::f32);
    if (form.channels == 1) {
        x = round(sum(x * Tensor::from(cpu, {3}, {0.299F, 0.587F, 0.114F}), {-1}, true));
    }
    if (input.dtype == DType::f32) {
        x = (x / 255 - per_channel(cpu, "mean", steps.mean, form.channels)) /
            per_channel(cpu, "std", steps.std, form.channels);
    } else if (steps.mean != Preprocessing{}.mean || steps.std != Preprocessing{}.std) {
        refuse("a mean and a standard deviation cannot be applied to a u8 input");
    }
    return cast(form.channels_last ? x : transpose(x, {0, 3, 1, 2}), input.dtype).to(device);
}

}  // namespace tandem::pictures
