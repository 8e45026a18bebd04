// The plain parts of the image operators. The CPU's isa/ files include this, so it holds no code.
#pragma once

#include <cstdint>

namespace tandem::imaging {

/// NV12 and NV21 are a plane of luma, and below it half as many rows of chroma pairs.
enum class Color { gray, rgb, bgr, rgba, bgra, nv12, nv21, yuyv };

enum class BorderMode { constant, replicate, reflect_101 };

struct Extent {
    std::int64_t height = 0;
    std::int64_t width = 0;

    bool operator==(const Extent&) const = default;
};

/// What lies beyond an image's edges.
struct Border {
    BorderMode mode = BorderMode::replicate;
    float value = 0;

    bool operator==(const Border&) const = default;
};

/// From limited-range YUV to RGB, in units of 2^-20.
struct YuvWeights {
    std::int32_t y;
    std::int32_t red_v;
    std::int32_t green_u;
    std::int32_t green_v;
    std::int32_t blue_u;
};

inline constexpr YuvWeights bt601_weights{1220542, 1673527, -409993, -852492, 2116026};
inline constexpr YuvWeights bt709_weights{1220945, 1879825, -223607, -558796, 2215014};

/// Canny's marks for a pixel that is an edge if it touches one, and for an edge.
inline constexpr std::uint8_t weak_edge = 1;
inline constexpr std::uint8_t strong_edge = 255;

}  // namespace tandem::imaging
