// What both backends work out beforehand from an image operator's attributes.
#pragma once

#include <optional>

#include "image/ops.hpp"

namespace tandem::imaging {

/// The weights of linear and cubic interpolation, at a distance.
double triangle(double x);
double keys_cubic(double x, double a);

/// The position that stands for any along an axis, or -1 for the constant.
int64_t inside(int64_t place, int64_t length, BorderMode mode);

/// One axis of a Resize. Output `begin + i` is a weighted sum of `count` inputs from `firsts[i]`
/// on, which never go back. The other outputs are padding.
struct AxisTaps {
    int64_t begin = 0;
    int64_t count = 1;
    std::vector<std::int32_t> firsts;
    std::vector<float> weights;

    int64_t outputs() const { return std::ssize(firsts); }
    int64_t inputs() const { return firsts.back() + count - firsts.front(); }
};

struct ResizeTables {
    ResizeTables(const Resize& op, DType dtype);

    AxisTaps down;
    AxisTaps across;
    bool down_first;
    bool clamps_between;  ///< As Pillow does, where an overshoot would otherwise show.
};

/// A blur of u8 in 16 bits: v = sum(pixel * down), and then (sum(v * across >> 16) + bias) >> 8.
struct FixedWeights {
    std::vector<std::uint16_t> down;
    std::vector<std::uint16_t> across;
    std::uint16_t bias;
};

/// None if the filter has to be done in f32.
std::optional<FixedWeights> fixed_weights(const Separable& op, DType dtype);

/// The least f32 of each bin, and then the first that is past them all.
std::vector<float> bin_edges(const Histogram& op);

}  // namespace tandem::imaging
