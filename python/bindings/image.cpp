// tandem.image
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "operator.hpp"

namespace tandem::python {

template <>
struct Argument<image::Size> {
    using Type = std::variant<std::int64_t, std::pair<std::int64_t, std::int64_t>>;
    static image::Size convert(const Type& size, const Device&) {
        return size.index() == 0 ? image::Size(std::get<0>(size))
                                 : std::make_from_tuple<image::Size>(std::get<1>(size));
    }
};

/// A matrix of three columns.
template <size_t count>
struct Argument<std::array<double, count>> {
    using Type = ArrayLike;
    static std::array<double, count> convert(const Type& values, const Device&) {
        const Tensor matrix = to_tensor(values).to(default_cpu());
        if (const Shape wanted{count / 3, 3}; matrix.shape() != wanted) {
            refuse("the matrix must be " + to_string(wanted) + ", not " +
                   to_string(matrix.shape()));
        }
        std::array<double, count> numbers{};
        cast(matrix, DType::f64).read_bytes(std::as_writable_bytes(std::span(numbers)));
        return numbers;
    }
};

namespace {

using SizeLike = Argument<image::Size>::Type;
using PerChannel = std::variant<float, std::vector<float>>;

Tensor preprocessed(In frame, image::Size size, Word from, Word to, Word standard,
                    const std::optional<SizeLike>& picture, Word fit, std::int64_t shorter_side,
                    float fill, Word mode, bool antialias, const PerChannel& centre,
                    const PerChannel& deviation, DType dtype, Word layout) {
    const auto list = [](const PerChannel& x) {
        return x.index() == 0 ? std::vector{std::get<0>(x)} : std::get<1>(x);
    };
    image::PreprocessOptions options{
        from, to,        standard,     std::nullopt,    fit,   shorter_side,     fill,
        mode, antialias, list(centre), list(deviation), dtype, layout_of(layout)};
    if (picture) {
        options.picture = Argument<image::Size>::convert(*picture, frame.device());
    }
    return image::preprocess(frame, size, options);
}

void bind_geometry(nb::module_& module) {
    const auto linear = "mode"_a = "linear";
    const auto antialias = "antialias"_a = false;
    const auto constant = "border"_a = "constant";
    const auto value = "value"_a = 0.0;
    const auto box = [](image::Size picture, image::Size size) {
        const image::Box found = image::letterbox_box(picture, size);
        return std::tuple(found.top, found.left, found.height, found.width);
    };
    define(module, "convert_color", image::convert_color, "image"_a, "source"_a, "target"_a,
           "standard"_a = "bt601",
           "Among 'gray', 'rgb', 'bgr', 'rgba' and 'bgra', and from 'nv12', 'nv21' and 'yuyv' in "
           "'bt601' or 'bt709'.");
    define(module, "from_pitched", image::from_pitched, "rows"_a, "width"_a, "channels"_a = 1,
           "The image at the start of each row of [rows, pitch].");
    define(module, "resize", image::resize, "image"_a, "size"_a, linear, antialias,
           "To (height, width), by 'nearest', 'linear', 'cubic' or 'area'.");
    define(module, "letterbox", image::letterbox, "image"_a, "size"_a, "fill"_a = 0.0, linear,
           antialias, "Resizes an image to just fit, and pads it evenly.");
    define(module, "letterbox_box", box, "picture"_a, "size"_a,
           "Where a letterbox has the picture: (top, left, height, width).");
    define(module, "warp_affine", image::warp_affine, "image"_a, "matrix"_a, "size"_a, linear,
           constant, value, "The 2 x 3 matrix takes the image's (x, y, 1) to the result's.");
    define(module, "warp_perspective", image::warp_perspective, "image"_a, "matrix"_a, "size"_a,
           linear, constant, value,
           "The 3 x 3 matrix takes the image's (x, y, 1) to the result's.");
    define(module, "preprocess", preprocessed, "frame"_a, "size"_a, nb::kw_only(),
           "source"_a = "rgb", "target"_a = "rgb", "standard"_a = "bt601", "picture"_a = nb::none(),
           "fit"_a = "stretch", "shorter_side"_a = 0, "fill"_a = 0.0, linear, antialias,
           "mean"_a = 0.0, "std"_a = 1.0, "dtype"_a = "f32", "layout"_a = "channels_first",
           "A network's input from a frame, in one kernel. The fit may also be 'letterbox' or "
           "'crop'.");
}

void bind_filters(nb::module_& module) {
    const auto reflect = "border"_a = "reflect_101";
    const auto replicate = "border"_a = "replicate";
    const auto value = "value"_a = 0.0;
    // The kernel stays on the host, where its values are read.
    const auto filter = [](const ArrayLike& picture, const ArrayLike& kernel, Word border,
                           float outside) {
        const std::array tensors{to_tensor(picture), to_tensor(kernel)};
        return unlocked([&] { return image::filter2d(tensors[0], tensors[1], border, outside); });
    };
    module.def("filter2d", filter, "image"_a, "kernel"_a, reflect, value,
               "Correlation with a matrix.");
    define(module, "gaussian_blur", image::gaussian_blur, "image"_a, "size"_a, "sigma"_a = 0.0,
           reflect, value, "A size or a sigma of 0 is worked out from the other.");
    define(module, "box_blur", image::box_blur, "image"_a, "size"_a, reflect, value,
           "The mean of each window.");
    define(module, "median_blur", image::median_blur, "image"_a, "size"_a, replicate, value,
           "The median of each window of 3 or 5.");
    define(module, "sobel", image::sobel, "image"_a, "dx"_a, "dy"_a, "size"_a = 3, reflect, value,
           "A derivative. For u8 it is i16.");
    define(module, "erode", image::erode, "image"_a, "size"_a, replicate, value,
           "The least value of each window.");
    define(module, "dilate", image::dilate, "image"_a, "size"_a, replicate, value,
           "The greatest value of each window.");
    define(module, "canny", image::canny, "image"_a, "low"_a, "high"_a, "l2"_a = false,
           "A gray u8 image with 255 on the edges.");
}

void bind_levels(nb::module_& module) {
    define(module, "threshold", image::threshold, "image"_a, "level"_a, "value"_a = 255.0,
           "kind"_a = "binary",
           "The kind may also be 'binary_inverse', 'truncate', 'to_zero' or 'to_zero_inverse'.");
    define(module, "add", image::add, "a"_a, "b"_a, "a + b, which for u8 saturates.");
    define(module, "subtract", image::subtract, "a"_a, "b"_a, "a - b, which for u8 saturates.");
    define(module, "absdiff", image::absdiff, "a"_a, "b"_a, "|a - b|");
    define(module, "lookup", image::lookup, "image"_a, "table"_a,
           "Replaces each u8 value from a table of [256] or [channels, 256].");
    define(module, "histogram", image::histogram, "image"_a, "bins"_a = 256, "low"_a = 0.0,
           "high"_a = 256.0, "Each channel's counts for equal parts of [low, high).");
    define(module, "equalize", image::equalize, "image"_a,
           "Spreads each channel of a u8 image evenly over its range.");
    define(module, "integral", image::integral, "image"_a,
           "The sums above and to the left of each corner.");
}

}  // namespace

void bind_image(nb::module_& module) {
    bind_geometry(module);
    bind_filters(module);
    bind_levels(module);
}

}  // namespace tandem::python
