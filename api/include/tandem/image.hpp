// Image operators, with OpenCV's conventions. An image is HW, HWC or NHWC, of u8 or f32, with 1, 3
// or 4 channels. u8 results are rounded and saturated, and are the same on every device.
//
// A border is "constant", which has the `value` in every channel, "replicate" or "reflect_101".
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <tandem/attributes.hpp>
#include <tandem/elementwise.hpp>

namespace tandem::image {

/// The height is first, as in a shape. That is the reverse of cv::Size.
struct Size {
    Size(std::int64_t side) : height(side), width(side) {}
    Size(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}

    std::int64_t height;
    std::int64_t width;
};

// Colours and frames.

/// Among "gray", "rgb", "bgr", "rgba" and "bgra", and from u8 "nv12" or "nv21" of [height * 3 / 2,
/// width] and "yuyv" of [height, width, 2]. YUV has the limited range of "bt601" or "bt709". A gray
/// result is HW, unless it is a batch.
TANDEM_API Tensor convert_color(const Tensor& image, std::string_view source,
                                std::string_view target, std::string_view standard = "bt601");

/// The image at the start of each row of [rows, pitch]. It is HW for one channel, and otherwise
/// HWC.
TANDEM_API Tensor from_pitched(const Tensor& rows, std::int64_t width, std::int64_t channels = 1);

// Geometry.

/// "nearest", "linear", "cubic" or "area". Antialiased, "linear" and "cubic" are Pillow's.
TANDEM_API Tensor resize(const Tensor& image, Size size, std::string_view mode = "linear",
                         bool antialias = false);

/// Resizes an image to just fit, in its own proportions, and pads it evenly.
TANDEM_API Tensor letterbox(const Tensor& image, Size size, float fill = 0,
                            std::string_view mode = "linear", bool antialias = false);

struct Box {
    std::int64_t top = 0;
    std::int64_t left = 0;
    std::int64_t height = 0;
    std::int64_t width = 0;
};

/// Where `letterbox` puts the picture, for taking detections back to it.
TANDEM_API Box letterbox_box(Size picture, Size size);

/// The matrix takes the image's (x, y, 1) to the result's, row by row. The mode is "linear" or
/// "nearest".
TANDEM_API Tensor warp_affine(const Tensor& image, const std::array<double, 6>& matrix, Size size,
                              std::string_view mode = "linear",
                              std::string_view border = "constant", float value = 0);
TANDEM_API Tensor warp_perspective(const Tensor& image, const std::array<double, 9>& matrix,
                                   Size size, std::string_view mode = "linear",
                                   std::string_view border = "constant", float value = 0);

// Filters. Their sizes are odd, and up to 1023.

/// A size or a sigma of 0 is worked out from the other.
TANDEM_API Tensor gaussian_blur(const Tensor& image, Size size, double sigma = 0,
                                std::string_view border = "reflect_101", float value = 0);
TANDEM_API Tensor box_blur(const Tensor& image, Size size, std::string_view border = "reflect_101",
                           float value = 0);

/// The size is 3 or 5.
TANDEM_API Tensor median_blur(const Tensor& image, std::int64_t size,
                              std::string_view border = "replicate", float value = 0);

/// Correlation with a matrix, whose values are read at once.
TANDEM_API Tensor filter2d(const Tensor& image, const Tensor& kernel,
                           std::string_view border = "reflect_101", float value = 0);

/// The derivative of order `dx` across and `dy` down, with a size up to 31. For u8 it is i16.
TANDEM_API Tensor sobel(const Tensor& image, int dx, int dy, std::int64_t size = 3,
                        std::string_view border = "reflect_101", float value = 0);

/// The least and the greatest value of each rectangle.
TANDEM_API Tensor erode(const Tensor& image, Size size, std::string_view border = "replicate",
                        float value = 0);
TANDEM_API Tensor dilate(const Tensor& image, Size size, std::string_view border = "replicate",
                         float value = 0);

/// A gray u8 image with 255 on the edges. Gradients are 3 x 3 Sobel's, in the L1 norm unless `l2`.
TANDEM_API Tensor canny(const Tensor& image, float low, float high, bool l2 = false);

// Levels.

/// Where a value is above the level, and where it is not, the kinds give: "binary", `value` and 0;
/// "binary_inverse", 0 and `value`; "truncate", the level and itself; "to_zero", itself and 0;
/// "to_zero_inverse", 0 and itself.
TANDEM_API Tensor threshold(const Tensor& image, float level, float value = 255,
                            std::string_view kind = "binary");

/// These broadcast, and for u8 they saturate.
TANDEM_API Tensor add(const Operand& a, const Operand& b);
TANDEM_API Tensor subtract(const Operand& a, const Operand& b);
TANDEM_API Tensor absdiff(const Operand& a, const Operand& b);

/// Each value of a u8 image, replaced from a u8 or f32 table of [256] or [channels, 256].
TANDEM_API Tensor lookup(const Tensor& image, const Tensor& table);

/// i32 counts for up to 1024 equal parts of [low, high), as [bins], [channels, bins] or [images,
/// channels, bins].
TANDEM_API Tensor histogram(const Tensor& image, std::int64_t bins = 256, float low = 0,
                            float high = 256);

/// Spreads each channel of a u8 image evenly over its range.
TANDEM_API Tensor equalize(const Tensor& image);

/// The sums above and to the left of each corner, with one more row and column than the image. For
/// u8 they are i32, or i64 past 8,421,504 pixels. For f32 they are f64.
TANDEM_API Tensor integral(const Tensor& image);

// From a frame to a network's input.

struct PreprocessOptions {
    std::string source = "rgb";  ///< As in `convert_color`.
    std::string target = "rgb";
    std::string standard = "bt601";
    /// The picture's size, if the frame is [rows, pitch] or [images, rows, pitch] with room to
    /// spare. The chroma of NV12 and NV21 starts two thirds of the way down.
    std::optional<Size> picture{};

    std::string fit = "stretch";    ///< Or "letterbox", or "crop", which keeps the centre.
    std::int64_t shorter_side = 0;  ///< Before a crop. With 0, the picture just covers the size.
    float fill = 0;                 ///< A letterbox's padding, as a pixel's value.
    std::string mode = "linear";    ///< As in `resize`.
    bool antialias = false;

    /// The result is (pixel - mean) / std, with u8 pixels scaled to 0..1 first. Each list has one
    /// value, or one for each channel.
    std::vector<float> mean{0};
    std::vector<float> std{1};
    DType dtype = DType::f32;  ///< Or u8, for pixels as they are.
    Layout layout = Layout::channels_first;
};

/// A batch in one kernel, with the result of `convert_color`, `resize`, a crop and the
/// normalisation in turn.
TANDEM_API Tensor preprocess(const Tensor& frame, Size size, const PreprocessOptions& options = {});

}  // namespace tandem::image
