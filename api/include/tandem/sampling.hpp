// Interpolation, with ONNX's meanings.
#pragma once

#include <tandem/tensor.hpp>

namespace tandem {

enum class Interpolation { nearest, linear, cubic };

/// Where output index i lies in the input.
enum class Coordinates {
    half_pixel,              ///< (i + 0.5) / scale - 0.5
    half_pixel_symmetric,    ///< The same, centred if the scale does not give a whole length.
    pytorch_half_pixel,      ///< As half_pixel, but 0 for an output of length 1.
    half_pixel_for_nearest,  ///< (i + 0.5) / scale
    align_corners,           ///< The first and the last indices meet the input's.
    asymmetric,              ///< i / scale
    crop,                    ///< The first and the last indices meet the ends of `region`.
};

enum class Rounding { half_down, half_up, floor, ceil };

struct ResizeOptions {
    Interpolation mode = Interpolation::linear;
    Coordinates coordinates = Coordinates::half_pixel;
    Rounding rounding = Rounding::half_down;  ///< For `nearest`.
    float cubic_a = -0.75F;
    bool antialias = false;        ///< The filter widens with the shrinking.
    bool exclude_outside = false;  ///< Taps outside the input are left out, not moved to its edge.
    std::vector<double> scales{};  ///< For each axis. Empty means the ratios of the extents.
    std::vector<double> region{};  ///< For `crop`: every axis's start, then every end, from 0 to 1.
    float outside = 0;             ///< For `crop`: the value beyond the input.
};

/// Interpolates each axis to a new extent. Integers are rounded.
TANDEM_API Tensor resize(const Tensor& x, const Shape& shape, const ResizeOptions& options = {});

/// What lies outside a sampled image.
enum class GridPadding {
    zeros,
    border,      ///< The nearest pixel.
    reflection,  ///< A mirror at -1 and 1, which repeats the edge unless the corners are aligned.
};

struct GridSampleOptions {
    Interpolation mode = Interpolation::linear;
    GridPadding padding = GridPadding::zeros;
    bool align_corners = false;
};

/// Reads [batch, channels, ...] at the points of a grid [batch, ..., axes]. A point has its last
/// axis first, and runs from -1 to 1 across the image.
TANDEM_API Tensor grid_sample(const Tensor& x, const Tensor& grid,
                              const GridSampleOptions& options = {});

/// A bin's value: the average of its samples, or the greatest weighted pixel.
enum class RoiMode { average, max };

struct RoiAlignOptions {
    std::int64_t samples = 0;  ///< Along each side of a bin. 0 means one for each pixel.
    float scale = 1;           ///< From the boxes' units to pixels.
    bool half_pixel = true;
    RoiMode mode = RoiMode::average;
};

/// Pools boxes [count, 4] of (x1, y1, x2, y2), each from the image of [batch, channels, y, x] that
/// `batch_indices` names, into [count, channels, height, width].
TANDEM_API Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& batch_indices,
                            std::int64_t height, std::int64_t width,
                            const RoiAlignOptions& options = {});

}  // namespace tandem
