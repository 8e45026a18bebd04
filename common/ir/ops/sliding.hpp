// The geometry that convolution and pooling share. The CPU's isa/ files include this, so it holds
// no code.
#pragma once

#include <cstdint>

namespace tandem {

/// Along one axis, tap t of output o reads input `o * stride - pad_start + t * dilation`.
struct SlidingAxis {
    std::int64_t input = 1;
    std::int64_t output = 1;
    std::int64_t kernel = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t pad_start = 0;
    std::int64_t pad_end = 0;
};

/// A kernel sliding over a batch of images. A 1-D problem has one row.
struct SlidingWindow {
    std::int64_t batch = 1;
    std::int64_t input_channels = 1;
    std::int64_t output_channels = 1;
    std::int64_t groups = 1;
    SlidingAxis y{};
    SlidingAxis x{};

    /// One group of 3 x 3 filters, with no stride or dilation.
    bool suits_winograd() const {
        const auto plain = [](const SlidingAxis& axis) {
            return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
        };
        return plain(y) && plain(x) && groups == 1;
    }
};

}  // namespace tandem
