// The makers of the image operators' cases. Each takes NHWC shapes, and gives test cases in one
// type.
#pragma once

#include "test_case.hpp"

namespace tandem::test {

TestCases recoloring(const Shape& x, DType dtype);
TestCases yuv_decoding(int64_t height, int64_t width);
TestCases image_resizing(const Shape& x, image::Size size, DType dtype);
TestCases preprocessing(const Shape& x, image::Size size);
TestCases warping(const Shape& x, DType dtype);

/// These take every border.
TestCases linear_filtering(const Shape& x, image::Size size, DType dtype);
TestCases ranking(const Shape& x, int64_t size, DType dtype);

/// A faint line that has edges only if its one strong end leads to them.
TestCases edge_linking(int64_t height);
TestCases leveling(const Shape& x, DType dtype);
TestCases counting_pixels(const Shape& x, DType dtype);

}  // namespace tandem::test
