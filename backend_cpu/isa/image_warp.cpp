#include "isa/runs.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using imaging::BorderMode;

constexpr int run_length = 64;

/// Where a run of a warp's pixels comes from: the pixel above and to the left, and how far beyond.
struct Positions {
    std::int32_t x[run_length];
    std::int32_t y[run_length];
    float right[run_length];
    float down[run_length];
};

/// Newton's method, since OpenCL's division may round otherwise.
TANDEM_INLINE FloatRun reciprocal(FloatRun x) {
    using Bits __attribute__((vector_size(run_bytes))) = std::uint32_t;
    auto guess = FloatRun(0x7ef311c7U - Bits(x));
    TANDEM_FOR (step, 4) {
        guess += guess * (1 - x * guess);
    }
    return guess;
}

/// Splits positions into whole pixels and the rest. NaN is far away.
TANDEM_INLINE void split(FloatRun positions, bool floors, std::int32_t* whole, float* rest) {
    constexpr float far = 0x1p22F;
    constexpr float shift = 0x1.8p23F;  // Adding it rounds.
    const FloatRun near = lowered_to(raised_to(positions, FloatRun{} - far), FloatRun{} + far);
    WordRun pixels = __builtin_convertvector(near + shift - shift, WordRun);
    if (floors) {
        pixels += floats_of(pixels) > near;
    }
    write_at(whole, pixels);
    write_at(rest, near - floats_of(pixels));
}

template <bool affine>
TANDEM_INLINE void find_places(const WarpRow& row, int64_t first, Positions& positions) {
    constexpr float counting[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const float* m = row.matrix;
    const auto y = static_cast<float>(row.y);
    const float starts[] = {m[1] * y + m[2], m[4] * y + m[5], m[7] * y + m[8]};
    const float steps[] = {m[0], m[3], m[6]};
    const FloatRun lanes = floats_from(counting) + static_cast<float>(first);
    FloatRun scales[run_length / run_words];
    TANDEM_FOR (v, run_length / run_words) {
        scales[v] = affine ? FloatRun{} + 1
                           : reciprocal(steps[2] * (lanes + float(v * run_words)) + starts[2]);
    }
    TANDEM_FOR (v, run_length / run_words) {
        const int i = v * run_words;
        const FloatRun x = lanes + float(i);
        split((steps[0] * x + starts[0]) * scales[v], row.linear, positions.x + i,
              positions.right + i);
        split((steps[1] * x + starts[1]) * scales[v], row.linear, positions.y + i,
              positions.down + i);
    }
}

TANDEM_INLINE std::int32_t within(std::int32_t position, std::int32_t length, BorderMode mode) {
    if (position >= 0 && position < length) {
        return position;
    }
    if (mode != BorderMode::reflect_101 || length == 1) {
        return mode == BorderMode::constant ? -1 : position < 0 ? 0 : length - 1;
    }
    const std::int32_t phase = (position < 0 ? -position : position) % (2 * (length - 1));
    return phase < length ? phase : 2 * (length - 1) - phase;
}

template <class V, class Share>
TANDEM_INLINE V between(const V (&corners)[4], Share right, Share down) {
    const V top = corners[0] + (corners[1] - corners[0]) * right;
    const V bottom = corners[2] + (corners[3] - corners[2]) * right;
    return top + (bottom - top) * down;
}

template <class T, int channels>
class Warper {
public:
    explicit Warper(const WarpRow& row)
        : row_(row),
          image_(static_cast<const T*>(row.image)),
          height_(static_cast<std::int32_t>(row.size.height)),
          width_(static_cast<std::int32_t>(row.size.width)) {
        for (T& value : constant_) {
            value = static_cast<T>(row.outside.value);
        }
    }

    void run() {
        for (int64_t first = 0; first < row_.pixels; first += run_length) {
            const int64_t count = smaller(run_length, row_.pixels - first);
            T* output = static_cast<T*>(row_.output) + first * channels;
            row_.affine ? find_places<true>(row_, first, places_)
                        : find_places<false>(row_, first, places_);
            if (!row_.linear) {
                for (int i = 0; i < count; ++i) {
                    std::memcpy(output + i * channels, at(places_.y[i], places_.x[i]),
                                channels * sizeof(T));
                }
                continue;
            }
            float sums[run_length * channels + 1];
            const bool inside = is_inside();
            if constexpr (std::is_same_v<T, float>) {
                inside ? blend_floats(sums) : blend_anywhere(sums);
                std::memcpy(output, sums, count * channels * sizeof(float));
            } else if (inside) {
                blend_bytes(output, count);
            } else {
                blend_anywhere(sums);
                narrow_row(sums, output, count * channels);
            }
        }
    }

private:
    TANDEM_INLINE const T* at(std::int32_t y, std::int32_t x) const {
        y = within(y, height_, row_.outside.mode);
        x = within(x, width_, row_.outside.mode);
        return (x | y) < 0 ? constant_ : image_ + (y * width_ + x) * channels;
    }

    /// With a pixel to spare on the right, for reads of four values.
    bool is_inside() const {
        int beyond = 0;
        for (int i = 0; i < run_length; ++i) {
            beyond |= places_.x[i] | places_.y[i] | (width_ - 3 - places_.x[i]) |
                      (height_ - 2 - places_.y[i]);
        }
        return beyond >= 0;
    }

    TANDEM_INLINE void find_offsets(std::int32_t* offsets) const {
        for (int i = 0; i < run_length; ++i) {
            offsets[i] = (places_.y[i] * width_ + places_.x[i]) * channels;
        }
    }

    void blend_floats(float* __restrict sums) const {
        const int64_t stride = width_ * channels;
        std::int32_t offsets[run_length];
        find_offsets(offsets);
        const auto read = [](const float* from) {
            if constexpr (channels == 1) {
                return *from;
            } else {
                return four_from(from);
            }
        };
        for (int i = 0; i < run_length; ++i) {
            const float* top = image_ + offsets[i];
            write_at(sums + i * channels,
                     between({read(top), read(top + channels), read(top + stride),
                              read(top + stride + channels)},
                             places_.right[i], places_.down[i]));
        }
    }

    /// Each corner is gathered as a word, or for one channel all four are.
    void blend_bytes(Byte* output, int64_t count) const {
        const int64_t stride = width_ * channels;
        std::int32_t offsets[run_length];
        find_offsets(offsets);
        std::int32_t words[channels == 1 ? 1 : 4][run_length];
        const Byte* image = image_;
        for (int i = 0; i < run_length; ++i) {
            const Byte* top = image + offsets[i];
            if constexpr (channels == 1) {
                std::memcpy(&words[0][i], top, 2);
                std::memcpy(reinterpret_cast<Byte*>(&words[0][i]) + 2, top + stride, 2);
            } else {
                TANDEM_FOR (k, 4) {
                    words[k][i] = read_as<std::int32_t>(top + k / 2 * stride + k % 2 * channels);
                }
            }
        }
        WordRun pixels[run_length / run_words];
        for (int i = 0; i < run_length; i += run_words) {
            WordRun pixel{};
            TANDEM_FOR (c, channels) {
                FloatRun corners[4];
                TANDEM_FOR (k, 4) {
                    corners[k] = floats_of(read_as<WordRun>(&words[channels == 1 ? 0 : k][i]) >>
                                               8 * (channels == 1 ? k : c) &
                                           255);
                }
                pixel |= rounded(between(corners, floats_from(places_.right + i),
                                         floats_from(places_.down + i)))
                         << 8 * c;
            }
            pixels[i / run_words] = pixel;
        }
        if constexpr (channels == 1) {
            ByteRun bytes[run_length / run_bytes];
            TANDEM_FOR (v, run_length / run_bytes) {
                bytes[v] = packed(
                    {pixels[4 * v], pixels[4 * v + 1], pixels[4 * v + 2], pixels[4 * v + 3]});
            }
            count == run_length ? std::memcpy(output, bytes, run_length)
                                : std::memcpy(output, bytes, count);
        } else {
            using enum imaging::Color;
            recolor(DType::u8,
                    {rgba, channels == 3 ? rgb : rgba, {}, pixels, nullptr, output, count});
        }
    }

    void blend_anywhere(float* __restrict sums) const {
        const bool is_constant = row_.outside.mode == BorderMode::constant;
        for (int i = 0; i < run_length; ++i) {
            const std::int32_t x = places_.x[i];
            const std::int32_t y = places_.y[i];
            Pixel sum = four_from(constant_);
            if (!is_constant || (x >= -1 && x < width_ && y >= -1 && y < height_)) {
                sum = between(
                    {pixel_from<channels>(at(y, x)), pixel_from<channels>(at(y, x + 1)),
                     pixel_from<channels>(at(y + 1, x)), pixel_from<channels>(at(y + 1, x + 1))},
                    places_.right[i], places_.down[i]);
            }
            std::memcpy(sums + i * channels, &sum, channels == 1 ? sizeof(float) : sizeof(sum));
        }
    }

    const WarpRow row_;
    const T* image_;
    std::int32_t height_;
    std::int32_t width_;
    T constant_[4];
    Positions places_;
};

template <class T, int channels>
void warp_row(const WarpRow& row) {
    Warper<T, channels>(row).run();
}

}  // namespace

WarpFunction warp(DType dtype, int64_t channels) {
    return dtype == DType::u8 ? TANDEM_BY_CHANNELS(warp_row, Byte)
                              : TANDEM_BY_CHANNELS(warp_row, float);
}

}  // namespace tandem::cpu::TANDEM_ISA
