// The image operators, on NHWC batches of u8 or f32. Both backends do the same arithmetic in the
// same order, with no division and no fused multiply-add, so their results are the same.
//
// `fields` visits an operator's attributes by name. A model that is saved as ONNX has those names.
#pragma once

#include <array>
#include <variant>

#include "image/formats.hpp"
#include "types.hpp"

namespace tandem::imaging {

inline constexpr int64_t longest_side = 1 << 22;  ///< f32 holds each coordinate.
inline constexpr int64_t widest_window = 1023;
inline constexpr int64_t most_bins = 1024;

/// The values that are stored for each pixel of a row.
constexpr int64_t channels_of(Color color) {
    constexpr int64_t counts[] = {1, 3, 3, 4, 4, 1, 1, 2};
    return counts[static_cast<int>(color)];
}
constexpr bool is_yuv(Color color) { return color >= Color::nv12; }
constexpr bool has_planes(Color color) { return color == Color::nv12 || color == Color::nv21; }
constexpr bool has_blue_first(Color color) { return color == Color::bgr || color == Color::bgra; }

inline constexpr const char* color_names[] = {"gray", "rgb",  "bgr",  "rgba",
                                              "bgra", "nv12", "nv21", "yuyv"};

constexpr bool is_within_limits(Extent size) {
    return size.height <= longest_side && size.width <= longest_side &&
           size.height * size.width < 1 << 29;
}

/// These throw, and name what is wrong.
void check_pixels(const TensorType& images);
void check_channels(const TensorType& images);
void check_size(Extent size);
void check_window(Extent window);

/// The size of the pictures that fill a batch of frames.
Extent picture_in(const Shape& frames, Color color);

struct ConvertColor {
    Color from = Color::rgb;
    Color to = Color::rgb;
    bool bt709 = false;

    static const char* name() { return "recolor"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) { visit("from", from, "to", to, "bt709", bt709); }
    bool operator==(const ConvertColor&) const = default;

    /// Throws unless a batch of frames can hold pictures of this size, with room to spare or not.
    void check(const TensorType& frames, Extent picture) const;
};

enum class Sampling { nearest, linear, cubic, area, antialiased_linear, antialiased_cubic };

/// Changes the colours, resizes, crops or pads, normalises, and lays out the channels.
struct Resize {
    ConvertColor color{};
    Extent picture{};  ///< At the top left of each frame.
    Extent resized{};
    Extent origin{};  ///< The output's first pixel in the resized picture. It may be outside.
    Extent output{};
    Sampling sampling = Sampling::linear;
    float fill = 0;
    bool to_f32 = false;  ///< Then each channel is multiplied and shifted, after u8 is rounded.
    std::array<float, 4> factors{1, 1, 1, 1};
    std::array<float, 4> shifts{};
    bool planar = false;  ///< The output is NCHW.

    static const char* name() { return "scale"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) {
        color.fields(visit);
        visit("picture", picture, "resized", resized, "origin", origin, "output", output);
        visit("sampling", sampling, "fill", fill, "to_f32", to_f32, "factors", factors);
        visit("shifts", shifts, "planar", planar);
    }
    bool operator==(const Resize&) const = default;
};

struct Warp {
    std::array<float, 9> matrix{};  ///< From the output's (x, y, 1) to the input's.
    Extent output{};
    bool linear = true;
    Border outside{};

    static const char* name() { return "warp"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) {
        visit("matrix", matrix, "output", output, "linear", linear, "outside", outside);
    }
    bool operator==(const Warp&) const = default;

    bool is_affine() const { return matrix[6] == 0 && matrix[7] == 0 && matrix[8] == 1; }
};

/// Weighted sums down each column, and then along each row.
struct Separable {
    std::vector<float> down{};
    std::vector<float> across{};
    Border outside{};
    bool to_i16 = false;  ///< For u8.

    static const char* name() { return "separable_filter"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) {
        visit("down", down, "across", across, "outside", outside, "to_i16", to_i16);
    }
    bool operator==(const Separable&) const = default;

    Extent window() const { return {std::ssize(down), std::ssize(across)}; }
};

/// A weighted sum of a window's pixels in row-major order, but for those whose weight is 0.
struct Filter {
    Extent window{};
    std::vector<float> weights{};
    Border outside{};

    static const char* name() { return "filter2d"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) { visit("window", window, "weights", weights, "outside", outside); }
    bool operator==(const Filter&) const = default;
};

/// The least or the greatest of a window's pixels, or any NaN among them.
struct Morphology {
    Extent window{};
    bool greatest = false;
    Border outside{};

    static const char* name() { return "morphology"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) { visit("window", window, "greatest", greatest, "outside", outside); }
    bool operator==(const Morphology&) const = default;
};

struct Median {
    int64_t size = 3;
    Border outside{};

    static const char* name() { return "median"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) { visit("size", size, "outside", outside); }
    bool operator==(const Median&) const = default;
};

/// Marks where the strongest channel's gradient peaks above `low` as a weak edge, or above `high`
/// as a strong one.
struct MarkEdges {
    float low = 0;
    float high = 0;
    bool squares = false;  ///< A gradient's strength is dx^2 + dy^2, and not |dx| + |dy|.

    static const char* name() { return "mark_edges"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) { visit("low", low, "high", high, "squares", squares); }
    bool operator==(const MarkEdges&) const = default;
};

/// Gives 255 for the strong edges and for the weak ones that lead to them, and 0 elsewhere.
struct LinkEdges {
    static const char* name() { return "link_edges"; }
    static TensorType infer(TensorTypes inputs);
    void fields(auto&&) {}
    bool operator==(const LinkEdges&) const = default;
};

/// Input 1 is the tables, as [1 or images, 1 or channels, 256].
struct Lookup {
    static const char* name() { return "lookup"; }
    static TensorType infer(TensorTypes inputs);
    void fields(auto&&) {}
    bool operator==(const Lookup&) const = default;
};

/// i32 counts of [images, channels, bins], for equal parts of [low, high).
struct Histogram {
    int64_t bins = 256;
    float low = 0;
    float high = 256;

    static const char* name() { return "histogram"; }
    TensorType infer(TensorTypes inputs) const;
    void fields(auto&& visit) { visit("bins", bins, "low", low, "high", high); }
    bool operator==(const Histogram&) const = default;
};

/// From a u8 image's counts of [images, channels, 256], the tables that spread its levels evenly.
/// The darkest level that there is becomes 0, unless it is the only one.
struct Equalizer {
    static const char* name() { return "equalizer"; }
    static TensorType infer(TensorTypes inputs);
    void fields(auto&&) {}
    bool operator==(const Equalizer&) const = default;
};

/// The sum of the pixels above and to the left of each corner, in a type that holds it.
struct Integral {
    static const char* name() { return "integral"; }
    static TensorType infer(TensorTypes inputs);
    void fields(auto&&) {}
    bool operator==(const Integral&) const = default;
};

}  // namespace tandem::imaging

namespace tandem {

struct ImageOp {
    using Kind =
        std::variant<imaging::ConvertColor, imaging::Resize, imaging::Warp, imaging::Separable,
                     imaging::Filter, imaging::Morphology, imaging::Median, imaging::MarkEdges,
                     imaging::LinkEdges, imaging::Lookup, imaging::Histogram, imaging::Equalizer,
                     imaging::Integral>;
    Kind kind;

    const char* name() const;
    TensorType infer(TensorTypes inputs) const;
    bool operator==(const ImageOp& other) const;

    /// Each attribute as numbers. Even f32 holds them exactly.
    using Attributes = std::vector<std::pair<std::string, std::vector<double>>>;
    Attributes attributes() const;

    /// The reverse. Throws for a name, an attribute or a value that there cannot be.
    static ImageOp from(std::string_view name, const Attributes& attributes);
};

}  // namespace tandem
