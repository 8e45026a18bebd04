// Resizing, one axis at a time, with taps that the host works out in double precision.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "functions/taps.hpp"
#include "image/tables.hpp"

namespace tandem {
namespace {

/// One axis. The scale is `scaled / length`, and is never divided out, so that ties stay exact.
struct Stretch {
    int64_t input;
    int64_t output;
    double scaled;  ///< The output's length before it was rounded.
    double start = 0;
    double end = 1;

    bool changes_nothing(Coordinates coordinates) const {
        return output == input && scaled == static_cast<double>(input) && start == 0 && end == 1 &&
               coordinates != Coordinates::half_pixel_for_nearest;
    }

    double source_of(double i, Coordinates coordinates) const {
        const auto length = static_cast<double>(input);
        const auto last = static_cast<double>(output - 1);
        const double half_pixel = (i + 0.5) * length / scaled - 0.5;
        switch (coordinates) {
        case Coordinates::half_pixel_symmetric:
            return half_pixel + length / 2 * (1 - static_cast<double>(output) / scaled);
        case Coordinates::pytorch_half_pixel:
            return output > 1 ? half_pixel : 0;
        case Coordinates::half_pixel_for_nearest:
            return half_pixel + 0.5;
        case Coordinates::align_corners:
            return output > 1 ? i * (length - 1) / last : 0;
        case Coordinates::asymmetric:
            return i * length / scaled;
        case Coordinates::crop:
            return output > 1 ? start * (length - 1) + i * (end - start) * (length - 1) / last
                              : (start + end) / 2 * (length - 1);
        default:
            return half_pixel;
        }
    }

    int64_t clamped(double position) const {
        return static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(input - 1)));
    }
};

double nearest_to(double point, Rounding rounding) {
    switch (rounding) {
    case Rounding::half_down:
        return std::ceil(point - 0.5);
    case Rounding::half_up:
        return std::floor(point + 0.5);
    default:
        return rounding == Rounding::floor ? std::floor(point) : std::ceil(point);
    }
}

double filter_at(double distance, const ResizeOptions& options) {
    return options.mode == Interpolation::linear ? imaging::triangle(distance)
                                                 : imaging::keys_cubic(distance, options.cubic_a);
}

Taps taps_for(const Tensor& x, const Stretch& axis, const std::vector<double>& points,
              const ResizeOptions& options) {
    const double narrowing =
        options.antialias ? std::min(axis.scaled / static_cast<double>(axis.input), 1.0) : 1;
    const auto reach = static_cast<int64_t>(
        std::ceil((options.mode == Interpolation::linear ? 1 : 2) / narrowing));
    const Shape shape{axis.output, 2 * reach};
    require(shape.count() <= 1 << 28, "{} outputs of {} taps each are too many", shape[0],
            shape[1]);
    Integers positions;
    std::vector<double> weights;
    for (const double point : points) {
        for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
            const double position = std::floor(point) + static_cast<double>(tap);
            const bool left_out =
                options.exclude_outside && position != static_cast<double>(axis.clamped(position));
            positions.push_back(axis.clamped(position));
            weights.push_back(left_out ? 0 : filter_at((position - point) * narrowing, options));
        }
        const std::span<double> own = std::span(weights).last(2 * reach);
        const double total = std::accumulate(own.begin(), own.end(), 0.0);
        for (double& weight : own) {
            weight /= total != 0 ? total : 1;
        }
    }
    // The device may have no f64, so the host narrows them.
    return {
        Tensor::from(x.device(), shape, positions),
        x.dtype() == DType::f64
            ? Tensor::from(x.device(), shape, weights)
            : Tensor::from(x.device(), shape, std::vector<float>(weights.begin(), weights.end()))};
}

Tensor resize_axis(const Tensor& x, int position, const Stretch& axis,
                   const ResizeOptions& options) {
    constexpr int64_t longest = 1 << 26;
    require(axis.output <= longest, "an axis can be resized to at most {}, not {}", longest,
            axis.output);
    std::vector<double> points;
    Integers nearest;
    std::vector<std::uint8_t> inside;
    for (int64_t i = 0; i < axis.output; ++i) {
        const double point =
            points.emplace_back(axis.source_of(static_cast<double>(i), options.coordinates));
        require(std::isfinite(point), "the region or the scale of axis {} is not finite", position);
        nearest.push_back(axis.clamped(nearest_to(point, options.rounding)));
        inside.push_back(point >= 0 && point <= static_cast<double>(axis.input - 1) ? 1 : 0);
    }
    Tensor y = options.mode == Interpolation::nearest
                   ? pick(x, tensor_of(x.device(), nearest), position)
                   : resample(x, taps_for(x, axis, points, options), position);
    if (options.coordinates != Coordinates::crop) {
        return y;
    }
    const Tensor mask = cast(Tensor::from(x.device(), {axis.output}, inside), DType::boolean);
    return where(along(mask, position, x.shape().rank()), y,
                 cast(scalar_tensor(x.device(), DType::f32, options.outside), y.dtype()));
}

Stretch stretch_of(int64_t input, int64_t output, int position, const ResizeOptions& options) {
    Stretch axis{input, output, static_cast<double>(output)};
    if (!options.scales.empty()) {
        // A scale that is the ratio of the extents, but for its rounding to f32, means that ratio.
        const double scale = options.scales[position];
        require(scale * static_cast<double>(input) >= 0.5, "the scale of axis {} cannot be {}",
                position, scale);
        if (static_cast<float>(axis.scaled / static_cast<double>(input)) !=
            static_cast<float>(scale)) {
            axis.scaled = scale * static_cast<double>(input);
        }
    }
    if (options.coordinates == Coordinates::crop && !options.region.empty()) {
        axis.start = options.region[position];
        axis.end = options.region[options.region.size() / 2 + position];
    }
    return axis;
}

}  // namespace

Tensor resize(const Tensor& x, const Shape& shape, const ResizeOptions& options) {
    return in_context("resize", [&] {
        const int rank = x.shape().rank();
        require(shape.rank() == rank && (x.shape().count() > 0 || shape.count() == 0),
                "the input {} cannot become {}", x.shape(), shape);
        require(options.scales.empty() || std::ssize(options.scales) == rank,
                "there must be a scale for each of {} axes", rank);
        require(options.region.empty() || std::ssize(options.region) == int64_t{2} * rank,
                "the region needs a start and an end for each of {} axes", rank);
        if (shape.count() == 0) {
            return Tensor::full(x.device(), {x.dtype(), shape}, 0);
        }

        const bool converts = options.mode != Interpolation::nearest && !is_float(x.dtype());
        Tensor y = converts ? cast(x, real_for(x.dtype())) : x;
        for (int position = rank - 1; position >= 0; --position) {
            const Stretch axis =
                stretch_of(x.shape()[position], shape[position], position, options);
            y = axis.changes_nothing(options.coordinates) ? y
                                                          : resize_axis(y, position, axis, options);
        }
        return converts ? rounded_to(y, x.dtype()) : y;
    });
}

}  // namespace tandem
