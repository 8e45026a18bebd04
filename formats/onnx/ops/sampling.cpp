#include <algorithm>
#include <cmath>

#include "functions/indexing.hpp"
#include "functions/taps.hpp"
#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

using Reals = std::vector<double>;

Interpolation mode_of(const Call& call, Interpolation missing) {
    if (call.attribute("mode") == nullptr) {
        return missing;
    }
    return call.choice<Interpolation>("mode", {{"nearest", Interpolation::nearest},
                                               {"linear", Interpolation::linear},
                                               {"bilinear", Interpolation::linear},
                                               {"cubic", Interpolation::cubic},
                                               {"bicubic", Interpolation::cubic}});
}

/// The product is taken in f32, as the scale is one: 10 times 0.7 is 7.
int64_t scaled_extent(int64_t extent, double scale, float rounding = 0) {
    const float scaled = static_cast<float>(extent) * static_cast<float>(scale) + rounding;
    require(scale > 0 && scaled < 0x1p40F, "a scale cannot be {}", scale);
    return scale == 1 ? extent : static_cast<int64_t>(scaled);
}

Tensor resized_by(const Tensor& x, const ResizeOptions& options) {
    Shape shape = x.shape();
    require(std::ssize(options.scales) == shape.rank(),
            "the input {} needs a scale for each axis, not {}", shape, options.scales.size());
    for (int axis = 0; axis < shape.rank(); ++axis) {
        shape[axis] = scaled_extent(shape[axis], options.scales[axis]);
    }
    return resize(x, shape, options);
}

Reals upsampling_scales(const Call& call) {
    if (const Attribute* listed = call.attribute("scales")) {
        return {listed->reals.begin(), listed->reals.end()};
    }
    return call.opset() < 7 ? Reals{1, 1, call.real("height_scale", 1), call.real("width_scale", 1)}
                            : required(call.known_reals(1), "scales");
}

/// The nearest index is rounded up along the axes that shrink, and down along those that grow.
Results import_upsample(const Call& call) {
    ResizeOptions options{.mode = mode_of(call, Interpolation::nearest),
                          .coordinates = Coordinates::asymmetric,
                          .rounding = Rounding::floor,
                          .scales = upsampling_scales(call)};
    if (options.mode != Interpolation::nearest) {
        return resized_by(call[0], options);
    }
    ResizeOptions shrinking = options;
    shrinking.rounding = Rounding::ceil;
    for (size_t axis = 0; axis < options.scales.size(); ++axis) {
        (options.scales[axis] < 1 ? options : shrinking).scales[axis] = 1;
    }
    return resized_by(resized_by(call[0], shrinking), options);
}

ResizeOptions resize_options(const Call& call) {
    return {.mode = mode_of(call, Interpolation::nearest),
            .coordinates = call.choice<Coordinates>(
                "coordinate_transformation_mode",
                {{"half_pixel", Coordinates::half_pixel},
                 {"half_pixel_symmetric", Coordinates::half_pixel_symmetric},
                 {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                 {"tf_half_pixel_for_nn", Coordinates::half_pixel_for_nearest},
                 {"align_corners", Coordinates::align_corners},
                 {"asymmetric", Coordinates::asymmetric},
                 {"tf_crop_and_resize", Coordinates::crop}}),
            .rounding =
                call.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                       {"round_prefer_ceil", Rounding::half_up},
                                                       {"floor", Rounding::floor},
                                                       {"ceil", Rounding::ceil}}),
            .cubic_a = call.real("cubic_coeff_a", -0.75F),
            .antialias = call.flag("antialias"),
            .exclude_outside = call.flag("exclude_outside"),
            .outside = call.real("extrapolation_value", 0)};
}

Results import_resize(const Call& call) {
    if (call.opset() < 11) {
        return import_upsample(call);
    }
    Shape shape = call[0].shape();
    const int rank = shape.rank();
    const Axes axes =
        call.attribute("axes") != nullptr ? call.integers("axes") : axis_range(0, rank);
    axis_set(axes, rank);
    // Values for the named axes, among a default for the others.
    const auto for_every_axis = [&](std::span<const double> values, Reals all) {
        require(values.size() == axes.size(), "{} axes cannot take {} values", axes.size(),
                values.size());
        for (size_t i = 0; i < axes.size(); ++i) {
            all[checked_axis(axes[i], rank)] = values[i];
        }
        return all;
    };
    const auto given = [&](size_t input) {
        return call.optional(input) && call[input].shape().count() > 0;
    };

    ResizeOptions options = resize_options(call);
    if (given(1) && options.coordinates == Coordinates::crop) {
        const Reals region = *call.known_reals(1);
        options.region = for_every_axis(std::span(region).first(region.size() / 2), Reals(rank, 0));
        const Reals ends =
            for_every_axis(std::span(region).subspan(region.size() / 2), Reals(rank, 1));
        options.region.insert(options.region.end(), ends.begin(), ends.end());
    }
    const int fit = call.choice<int>("keep_aspect_ratio_policy",
                                     {{"stretch", 0}, {"not_larger", -1}, {"not_smaller", 1}});
    require(given(2) != given(3), "give either scales or sizes");
    if (given(2)) {
        options.scales = for_every_axis(*call.known_reals(2), Reals(rank, 1));
        return resized_by(call[0], options);
    }

    const Integers wanted = *call.known_integers(3);
    const Reals sizes =
        for_every_axis(Reals(wanted.begin(), wanted.end()), Reals(shape.begin(), shape.end()));
    if (fit != 0) {
        Reals ratios;
        for (const int64_t axis : axes) {
            ratios.push_back(sizes[checked_axis(axis, rank)] /
                             static_cast<double>(shape[checked_axis(axis, rank)]));
        }
        options.scales = for_every_axis(
            Reals(axes.size(), fit < 0 ? std::ranges::min(ratios) : std::ranges::max(ratios)),
            Reals(rank, 1));
    }
    for (int axis = 0; axis < rank; ++axis) {
        shape[axis] = fit != 0 ? scaled_extent(shape[axis], options.scales[axis], 0.5F)
                               : static_cast<int64_t>(std::clamp(sizes[axis], -1.0, 0x1p60));
    }
    return resize(call[0], shape, options);
}

Results import_grid_sample(const Call& call) {
    using enum GridPadding;
    const auto padding = call.choice<GridPadding>(
        "padding_mode", {{"zeros", zeros}, {"border", border}, {"reflection", reflection}});
    return grid_sample(call[0], call[1],
                       {mode_of(call, Interpolation::linear), padding, call.flag("align_corners")});
}

Tensor affine_grid(const Tensor& theta, const Call& call) {
    const Shape size = required(call.known_integers(1), "size");
    const Shape extents = axes_from(size, 2);
    const int count = extents.rank();
    require(theta.shape() == Shape{size[0], count, count + 1},
            "theta, {}, does not fit the size {}", theta.shape(), size);
    std::vector<Tensor> columns;
    for (int axis = count - 1; axis >= 0; --axis) {
        const int64_t length = extents[axis];
        const Tensor twice = cast(iota(call.host(), length, 2), theta.dtype());
        const Tensor positions =
            (call.flag("align_corners") ? twice / std::max<int64_t>(length - 1, 1)
                                        : (twice + 1) / length) -
            1;
        columns.push_back(flattened(broadcast_to(along(positions, axis, count), extents)));
    }
    const Tensor points = pad_axis(stack(columns, 1), 1, 0, 1, 1);
    return reshape(dispatch(MatMul{true}, {points, theta}), joined({{size[0]}, extents, {count}}));
}

Results import_roi_align(const Call& call) {
    const bool half_pixel = call.opset() >= 16 &&
                            call.choice<bool>("coordinate_transformation_mode",
                                              {{"half_pixel", true}, {"output_half_pixel", false}});
    return roi_align(
        call[0], call[1], call[2], call.integer("output_height", 1),
        call.integer("output_width", 1),
        {call.integer("sampling_ratio", 0), call.real("spatial_scale", 1), half_pixel,
         call.choice<RoiMode>("mode", {{"avg", RoiMode::average}, {"max", RoiMode::max}})});
}

/// Along one axis, the cells of each bin as [boxes, bins, cells], and whether it has any. A bin
/// with fewer cells than the largest repeats its last.
std::array<Tensor, 2> bin_cells(const Tensor& first, const Tensor& last, int64_t bins,
                                int64_t length) {
    const Tensor size = maximum(last - first + 1, 1) / bins;
    const Tensor bin = along(cast(iota(first.device(), bins), DType::f32), 1, 3);
    const Tensor start = cast(clip(first + floor(bin * size), 0, length), DType::i64);
    const Tensor end = cast(clip(first + ceil((bin + 1) * size), 0, length), DType::i64);
    const int64_t most = std::max<int64_t>(integers_of(max(end - start))[0], 1);
    return {maximum(minimum(start + iota(first.device(), most), end - 1), 0), less(start, end)};
}

Results import_max_roi_pool(const Call& call) {
    const Shape& shape = call[0].shape();
    const Shape bins = call.integers("pooled_shape");
    require(
        shape.rank() == 4 && call[1].shape() == Shape{call[1].shape()[0], 5} && bins.rank() == 2,
        "it takes images, rows of five and two extents, not {}, {} and {}", shape, call[1].shape(),
        bins);
    const Tensor boxes = as(call[1], DType::f32);
    const Tensor scaled = boxes * call.real("spatial_scale", 1);
    const Tensor rounded = sign(scaled) * floor(abs(scaled) + 0.5);
    const auto column = [](const Tensor& rows, int64_t i) {
        return with_axis(part(rows, 1, i, i + 1), 2);
    };
    const auto [rows, has_rows] =
        bin_cells(column(rounded, 2), column(rounded, 4), bins[0], shape[2]);
    const auto [columns, has_columns] =
        bin_cells(column(rounded, 1), column(rounded, 3), bins[1], shape[3]);

    const Tensor lines = rows + offsets_of(cast(column(boxes, 0), DType::i64), shape[0], shape[2]);
    const Tensor positions =
        with_axis(with_axis(lines * shape[3], 2), -1) + with_axis(with_axis(columns, 1), 3);
    const Tensor best = max(pick(pixels_of(call[0]), positions, 0), {3, 4});
    return move_axis(where(with_axis(has_rows, 2) & with_axis(has_columns, 1), best, 0), 3, 1);
}

}  // namespace

Importers sampling_importers() {
    return {
        {"AffineGrid", rounded_once<affine_grid>},
        {"GridSample", import_grid_sample},
        {"MaxRoiPool", import_max_roi_pool},
        {"Resize", import_resize},
        {"RoiAlign", import_roi_align},
        {"Upsample", import_upsample},
    };
}

}  // namespace tandem::onnx
