// The makers of the image operators' cases. Each takes NHWC shapes, and gives trials in one type.
#pragma once

#include "test_case.hpp"

namespace tandem::test {

Trials recoloring(const Shape& x, DType dtype);
Trials yuv_decoding(int64_t height, int64_t width);
Trials image_resizing(const Shape& x, image::Size size, DType dtype);
Trials preprocessing(const Shape& x, image::Size size);
Trials warping(const Shape& x, DType dtype);

/// These take every border.
Trials linear_filtering(const Shape& x, image::Size size, DType dtype);
Trials ranking(const Shape& x, int64_t size, DType dtype);

/// A faint line that has edges only if its one strong end leads to them.
Trials edge_linking(int64_t height);
Trials leveling(const Shape& x, DType dtype);
Trials counting_pixels(const Shape& x, DType dtype);

}  // namespace tandem::test
