// Colours, sizes, warps, and the pre-processing that joins them.
#include <cmath>

#include "image/batch.hpp"

namespace tandem::image {
namespace {

using imaging::Color;
using imaging::Resize;

imaging::ConvertColor recolor_of(std::string_view from, std::string_view to,
                                 std::string_view standard) {
    static constexpr const char* standards[] = {"bt601", "bt709"};
    return {static_cast<Color>(position_of(from, "colour", imaging::color_names)),
            static_cast<Color>(position_of(to, "colour", imaging::color_names)),
            position_of(standard, "standard", standards) == 1};
}

imaging::Sampling sampling_of(std::string_view mode, bool antialias) {
    using enum imaging::Sampling;
    static constexpr const char* words[] = {"nearest", "linear", "cubic", "area"};
    const auto plain = static_cast<imaging::Sampling>(position_of(mode, "mode", words));
    require(!antialias || plain == linear || plain == cubic,
            "only linear and cubic can be antialiased, not {}", mode);
    return !antialias ? plain : plain == linear ? antialiased_linear : antialiased_cubic;
}

/// It stretches a whole image to a size, in its own colours.
Resize plain_scale(const Tensor& batch, Size size, imaging::Sampling sampling) {
    imaging::check_channels(batch.type());
    const int64_t channels = batch.shape()[3];
    const Color color = channels == 1 ? Color::gray : channels == 3 ? Color::rgb : Color::rgba;
    return {.color = {color, color},
            .picture = {batch.shape()[1], batch.shape()[2]},
            .resized = extent_of(size),
            .output = extent_of(size),
            .sampling = sampling};
}

void fit_inside(Resize& op, float fill) {
    const Box box =
        letterbox_box({op.picture.height, op.picture.width}, {op.output.height, op.output.width});
    op.resized = {box.height, box.width};
    op.origin = {-box.top, -box.left};
    op.fill = fill;
}

void keep_centre(Resize& op, int64_t shorter_side) {
    const auto [height, width] = op.picture;
    require(shorter_side >= 0 && shorter_side <= imaging::longest_side, "a side cannot be {} long",
            shorter_side);
    const bool by_height =
        shorter_side > 0 ? height < width : op.output.height * width > op.output.width * height;
    const int64_t side = shorter_side > 0 ? shorter_side
                         : by_height      ? op.output.height
                                          : op.output.width;
    op.resized =
        by_height ? Extent{side, width * side / height} : Extent{height * side / width, side};
    require(op.output.height <= op.resized.height && op.output.width <= op.resized.width,
            "cannot crop {} x {} from an image of {} x {}", op.output.height, op.output.width,
            op.resized.height, op.resized.width);
    op.origin = {(op.resized.height - op.output.height) / 2,
                 (op.resized.width - op.output.width) / 2};
}

void normalise(Resize& op, const PreprocessOptions& options, DType pixels) {
    if (options.dtype != DType::f32) {
        require(options.dtype == DType::u8 && pixels == DType::u8,
                "cannot make {} of a frame of {}", options.dtype, pixels);
        require(options.mean == std::vector{0.0F} && options.std == std::vector{1.0F},
                "a mean and a standard deviation cannot be applied to u8");
        return;
    }
    const int64_t channels = channels_of(op.color.to);
    const auto pick = [&](const std::vector<float>& values, const char* name, int64_t c) -> double {
        require(values.size() == 1 || std::ssize(values) == channels,
                "the result has {} channel(s), but the {} has {} values", channels, name,
                values.size());
        return values[c % values.size()];
    };
    op.to_f32 = true;
    for (int64_t c = 0; c < channels; ++c) {
        const double deviation = pick(options.std, "std", c);
        require(deviation > 0, "each standard deviation must be above 0");
        op.factors[c] = static_cast<float>(1 / deviation / (pixels == DType::u8 ? 255 : 1));
        op.shifts[c] = static_cast<float>(-pick(options.mean, "mean", c) / deviation);
    }
}

std::array<float, 9> inverse_of(const std::array<double, 9>& m) {
    const auto at = [&](int row, int column) { return m[row % 3 * 3 + column % 3]; };
    std::array<double, 9> adjugate{};
    double determinant = 0;
    double magnitude = 0;
    for (int i = 0; i < 9; ++i) {
        const double first = at(i % 3 + 1, i / 3 + 1) * at(i % 3 + 2, i / 3 + 2);
        const double second = at(i % 3 + 1, i / 3 + 2) * at(i % 3 + 2, i / 3 + 1);
        adjugate[i] = first - second;
        if (i % 3 == 0) {
            determinant += m[i / 3] * adjugate[i];
            magnitude += std::abs(m[i / 3]) * (std::abs(first) + std::abs(second));
        }
    }
    // What is left may be only the rounding of terms that cancel.
    require(std::abs(determinant) > 1e-14 * magnitude &&
                std::ranges::all_of(m, [](double x) { return std::isfinite(x); }),
            "the matrix {} cannot be inverted", m);
    const double scale = adjugate[6] == 0 && adjugate[7] == 0 ? adjugate[8] : determinant;
    std::array<float, 9> inverse{};
    std::ranges::transform(adjugate, inverse.begin(),
                           [&](double x) { return static_cast<float>(x / scale); });
    return inverse;
}

Tensor warped(const Tensor& image, const std::array<double, 9>& matrix, Size size,
              std::string_view mode, imaging::Border outside) {
    static constexpr const char* words[] = {"nearest", "linear"};
    return run_on(image, imaging::Warp{inverse_of(matrix), extent_of(size),
                                       position_of(mode, "mode", words) == 1, outside});
}

}  // namespace

Tensor convert_color(const Tensor& image, std::string_view source, std::string_view target,
                     std::string_view standard) {
    return in_context("convert_color", [&] {
        const imaging::ConvertColor op = recolor_of(source, target, standard);
        const Tensor result = run_on(image, op);
        return op.to == Color::gray ? as_gray(result) : result;
    });
}

Tensor from_pitched(const Tensor& rows, int64_t width, int64_t channels) {
    return in_context("from_pitched", [&] {
        const Shape& shape = rows.shape();
        require(shape.rank() == 2, "a frame with a pitch is [rows, pitch], not {}", shape);
        require(channels > 0 && width > 0 && width <= shape[1] / channels,
                "a pitch of {} has no room for {} pixels of {} channel(s)", shape[1], width,
                channels);
        const Tensor dense = part(rows, 1, 0, width * channels);
        return channels == 1 ? dense : reshape(dense, {shape[0], width, channels});
    });
}

Tensor resize(const Tensor& image, Size size, std::string_view mode, bool antialias) {
    return in_context("resize", [&] {
        return run_on(image, plain_scale(as_batch(image), size, sampling_of(mode, antialias)));
    });
}

Box letterbox_box(Size picture, Size size) {
    imaging::check_size(extent_of(picture));
    imaging::check_size(extent_of(size));
    const auto scaled = [](int64_t side, int64_t to, int64_t from) {
        return std::max<int64_t>((2 * side * to + from) / (2 * from), 1);
    };
    const bool by_height = size.height * picture.width < size.width * picture.height;
    const int64_t height =
        by_height ? size.height : scaled(picture.height, size.width, picture.width);
    const int64_t width =
        by_height ? scaled(picture.width, size.height, picture.height) : size.width;
    return {(size.height - height) / 2, (size.width - width) / 2, height, width};
}

Tensor letterbox(const Tensor& image, Size size, float fill, std::string_view mode,
                 bool antialias) {
    return in_context("letterbox", [&] {
        Resize op = plain_scale(as_batch(image), size, sampling_of(mode, antialias));
        fit_inside(op, fill);
        return run_on(image, op);
    });
}

Tensor warp_affine(const Tensor& image, const std::array<double, 6>& matrix, Size size,
                   std::string_view mode, std::string_view border, float value) {
    std::array<double, 9> whole{0, 0, 0, 0, 0, 0, 0, 0, 1};
    std::ranges::copy(matrix, whole.begin());
    return in_context("warp_affine",
                      [&] { return warped(image, whole, size, mode, border_of(border, value)); });
}

Tensor warp_perspective(const Tensor& image, const std::array<double, 9>& matrix, Size size,
                        std::string_view mode, std::string_view border, float value) {
    return in_context("warp_perspective",
                      [&] { return warped(image, matrix, size, mode, border_of(border, value)); });
}

Tensor preprocess(const Tensor& frame, Size size, const PreprocessOptions& options) {
    static constexpr const char* fits[] = {"stretch", "letterbox", "crop"};
    return in_context("preprocess", [&] {
        const int rank = frame.shape().rank();
        require(!options.picture || rank == 2 || rank == 3,
                "a frame with a pitch is [rows, pitch] or [images, rows, pitch], not {}",
                frame.shape());
        const Tensor batch = as_batch(options.picture && rank == 3 ? with_axis(frame, 3) : frame);
        Resize op{.color = recolor_of(options.source, options.target, options.standard),
                  .resized = extent_of(size),
                  .output = extent_of(size),
                  .sampling = sampling_of(options.mode, options.antialias),
                  .planar = options.layout == Layout::channels_first};
        if (!options.picture) {
            op.color.infer({&batch.type(), 1});
        }
        op.picture = options.picture ? extent_of(*options.picture)
                                     : picture_in(batch.shape(), op.color.from);
        op.color.check(batch.type(), op.picture);
        imaging::check_size(op.output);

        const size_t fit = position_of(options.fit, "fit", fits);
        require(options.shorter_side == 0 || fit == 2, "a shorter side goes with the fit \"crop\"");
        if (fit == 1) {
            fit_inside(op, options.fill);
        } else if (fit == 2) {
            keep_centre(op, options.shorter_side);
        }
        normalise(op, options, frame.dtype());
        return run_on_batch(op, {batch});
    });
}

}  // namespace tandem::image
