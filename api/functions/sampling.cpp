// Interpolation at points that the data decide.
#include "functions/indexing.hpp"
#include "functions/taps.hpp"

namespace tandem {
namespace {

Taps cubic_taps(const Tensor& coordinates) {
    constexpr double a = -0.75;
    const Tensor point = with_axis(coordinates, -1);
    const Tensor positions = floor(point) + cast(iota(point.device(), 4) - 1, point.dtype());
    const Tensor d = abs(point - positions);
    const Tensor near = ((a + 2) * d - (a + 3)) * d * d + 1;
    const Tensor far = ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
    return {cast(positions, DType::i64), where(less_equal(d, 1), near, far)};
}

/// Mirrors positions about the edges' centres, or about their outer sides.
Tensor reflected(const Tensor& positions, int64_t length, bool about_centres) {
    const int64_t period = std::max<int64_t>(2 * length - (about_centres ? 2 : 0), 1);
    const Tensor phase = remainder(positions, period);
    return minimum(phase, period - (about_centres ? 0 : 1) - phase);
}

Taps grid_taps(const Tensor& normalised, int64_t length, const GridSampleOptions& options) {
    const Tensor point = options.align_corners ? (normalised + 1) / 2 * (length - 1)
                                               : ((normalised + 1) * length - 1) / 2;

    Taps taps;
    if (options.mode == Interpolation::nearest) {
        taps.positions = with_axis(cast(round(point), DType::i64), -1);
        taps.weights = Tensor::full(point.device(), {point.dtype(), taps.positions.shape()}, 1);
    } else {
        taps = options.mode == Interpolation::linear ? linear_taps(point) : cubic_taps(point);
    }
    if (options.padding == GridPadding::zeros) {
        return within(taps, length);
    }
    taps.positions = options.padding == GridPadding::border
                         ? clip(taps.positions, 0, length - 1)
                         : reflected(taps.positions, length, options.align_corners);
    return taps;
}

}  // namespace

Taps linear_taps(const Tensor& coordinates) {
    const Tensor below = floor(coordinates);
    const Tensor fraction = coordinates - below;
    return {with_axis(cast(below, DType::i64), -1) + iota(coordinates.device(), 2),
            stack({1 - fraction, fraction}, -1)};
}

Taps within(const Taps& taps, int64_t length) {
    const Tensor moved = clip(taps.positions, 0, length - 1);
    return {moved, where(equal(moved, taps.positions), taps.weights, 0)};
}

Taps crossed(const Taps& outer, const Taps& inner, int64_t inner_length) {
    const auto merged = [](const Tensor& pairs) {
        const Shape& shape = pairs.shape();
        return reshape(pairs,
                       joined({axes_between(shape, 0, shape.rank() - 2), {shape[-2] * shape[-1]}}));
    };
    return {merged(with_axis(outer.positions * inner_length, -1) + with_axis(inner.positions, -2)),
            merged(with_axis(outer.weights, -1) * with_axis(inner.weights, -2))};
}

Tensor resample(const Tensor& x, const Taps& taps, int axis) {
    const Shape& all = taps.positions.shape();
    const Shape matrix{count_between(all, 0, all.rank() - 1), all[-1]};
    const Tensor positions = reshape(taps.positions, matrix);
    if (widened(x.dtype()) == DType::f32) {
        return dispatch(Resample{axis},
                        {x, positions, as(reshape(taps.weights, matrix), DType::f32)});
    }
    const Tensor weights = reshape(as(taps.weights, x.dtype()),
                                   joined({matrix, filled(x.shape().rank() - axis - 1, 1)}));
    return sum(where(equal(weights, 0), 0, pick(x, positions, axis) * weights), {axis + 1});
}

Tensor pixels_of(const Tensor& images) {
    const Shape& shape = images.shape();
    require(axes_from(shape, 2).count() > 0, "the images {} have no pixels", shape);
    return reshape(move_axis(images, 1, -1), {shape[0] * axes_from(shape, 2).count(), shape[1]});
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
    return in_context("grid_sample", [&] {
        const Shape& shape = x.shape();
        const int axes = shape.rank() - 2;
        require(axes > 0 && grid.shape().rank() == shape.rank() && grid.shape()[0] == shape[0] &&
                    grid.shape()[-1] == axes,
                "the grid {} does not fit the input {}", grid.shape(), shape);
        const Shape outputs = axes_between(grid.shape(), 1, axes + 1);
        const DType real = real_for(x.dtype());
        const Tensor pixels = pixels_of(is_float(x.dtype()) ? x : cast(x, real));
        const Tensor points = reshape(as(grid, real), {shape[0], outputs.count(), axes});

        Taps taps{along(iota(grid.device(), shape[0]), 0, 3),
                  Tensor::full(grid.device(), {real, {1}}, 1)};
        for (int axis = 0; axis < axes; ++axis) {
            taps = crossed(taps,
                           grid_taps(element(points, 2, axes - 1 - axis), shape[2 + axis], options),
                           shape[2 + axis]);
        }
        const Tensor samples =
            reshape(resample(pixels, taps, 0), joined({{shape[0]}, outputs, {shape[1]}}));
        return rounded_to(move_axis(samples, -1, 1), x.dtype());
    });
}

Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& batch_indices, int64_t height,
                 int64_t width, const RoiAlignOptions& options) {
    return in_context("roi_align", [&] {
        const Shape shape = x.shape();
        const int64_t count = batch_indices.shape().count();
        require(shape.rank() == 4 && is_float(x.dtype()),
                "the input must be a batch of float images, not {}", x.type());
        require(boxes.shape() == Shape{count, 4}, "the boxes must be [{}, 4], not {}", count,
                boxes.shape());
        require(height > 0 && width > 0 && options.samples >= 0 && options.samples <= 1 << 12,
                "the output's size must be positive, and the samples from 0 to 4096");

        // The boxes have x before y, and the grid has y before x.
        const DType real = real_for(x.dtype());
        const Tensor corners =
            reversed(reshape(as(boxes, real) * options.scale - (options.half_pixel ? 0.5 : 0),
                             {count, 2, 2}),
                     2);
        const Tensor start = element(corners, 1, 0);
        const Tensor length = element(corners, 1, 1) - start;
        const Tensor bin = (options.half_pixel ? length : maximum(length, 1)) /
                           cast(tensor_of(boxes.device(), {height, width}), real);
        const Tensor samples = options.samples > 0
                                   ? Tensor::full(boxes.device(), bin.type(), options.samples)
                                   : ceil(bin);
        const Tensor bins = dispatch(
            RoiAlign{height, width, options.mode == RoiMode::max},
            {as(move_axis(x, 1, -1), real), offsets_of(flattened(batch_indices), shape[0], 1),
             stack({start, bin, samples, bin / samples}, 2)});
        return move_axis(as(bins, x.dtype()), 3, 1);
    });
}

}  // namespace tandem
