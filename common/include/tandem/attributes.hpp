#pragma once

#include <cstdint>
#include <vector>

namespace tandem {

/// Where a batch of images keeps its channels: NCHW or NHWC.
enum class Layout { channels_first, channels_last };

/// Padding that makes the output ceil(input / stride) long. It names the side for an odd cell.
enum class AutoPad { none, same_upper, same_lower };

/// Lists have one value for each spatial axis. An empty list means ones, or no padding.
struct ConvOptions {
    std::vector<std::int64_t> strides{};
    std::vector<std::int64_t> pads{};  ///< Every axis's start, then every axis's end.
    std::vector<std::int64_t> dilations{};
    std::int64_t groups = 1;
    AutoPad auto_pad = AutoPad::none;
    Layout layout = Layout::channels_first;

    bool operator==(const ConvOptions&) const = default;
};

/// Lists are as in ConvOptions.
struct PoolOptions {
    std::vector<std::int64_t> kernel{};
    std::vector<std::int64_t> strides{};
    std::vector<std::int64_t> pads{};
    std::vector<std::int64_t> dilations{};
    bool ceil_mode = false;          ///< Keeps a last window that runs past the padding.
    bool count_include_pad = false;  ///< An average counts padding as zeros.
    AutoPad auto_pad = AutoPad::none;
    Layout layout = Layout::channels_first;

    bool operator==(const PoolOptions&) const = default;
};

/// What fills the cells that `pad` adds, with NumPy's meanings.
enum class PadMode { constant, edge, reflect, wrap };

/// What the codes of quantised weights stand for. The last two are bitsandbytes' 4-bit tables.
enum class Codebook { integers, fp4, nf4 };

/// How weights are quantised in blocks along K.
struct BlockFormat {
    int bits = 4;                  ///< 2, 4 or 8.
    std::int64_t block_size = 32;  ///< A power of two from 16 to 65,536.
    Codebook codebook = Codebook::integers;
    /// Each block of each row of the input is first rounded to multiples of its largest magnitude
    /// over 127. That is much faster, and off by about 0.5%.
    bool int8_activations = false;

    bool operator==(const BlockFormat&) const = default;
};

}  // namespace tandem
