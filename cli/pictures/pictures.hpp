// From an image file to a network's input, and from its scores to labels. The command line and the
// examples share this; the library does not link libpng or libjpeg.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <tandem/tandem.hpp>
#include <vector>

namespace tandem::pictures {

struct PictureSize {
    std::int64_t height = 0;
    std::int64_t width = 0;

    bool operator==(const PictureSize&) const = default;
};

/// RGB, row by row.
struct Picture {
    PictureSize size;
    std::vector<std::uint8_t> pixels;
    DType dtype = DType::u8;  ///< Or u16, with two bytes for each value.
};

/// Whether a file starts as a PNG or a JPEG does, whatever its name.
bool is_picture(const std::filesystem::path& path);

/// Any colours become RGB, alpha is dropped, and EXIF rotation is applied.
Picture read_picture(const std::filesystem::path& path);

struct Preprocessing {
    std::optional<std::int64_t> resize{};  ///< The shorter side's new length.
    std::optional<PictureSize> crop{};     ///< Taken from the centre.
    std::vector<float> mean{0};  ///< For values from 0 to 1: one, or one for each channel.
    std::vector<float> std{1};

    bool operator==(const Preprocessing&) const = default;
};

/// The pixels as they are, on the CPU. The picture must outlast the tensor.
Tensor frame_of(const Picture& picture);

/// A batch of one for a model's input, from an RGB frame that may be traced: gray or RGB, channels
/// first or last, f32 or u8. The crop defaults to the input's size, and with no `resize` the
/// picture is scaled to just cover that.
Tensor to_input(const Tensor& frame, const ValueInfo& input, const Preprocessing& steps);

/// One label to a line.
std::vector<std::string> read_labels(const std::filesystem::path& path);

struct Guess {
    std::size_t index;
    float probability;
    std::string label;
};

/// For each row of scores, the `count` best classes. Logits go through softmax first.
std::vector<std::vector<Guess>> top_guesses(const Tensor& scores, std::size_t count,
                                            const std::vector<std::string>& labels);

}  // namespace tandem::pictures
