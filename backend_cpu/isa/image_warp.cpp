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

/// Newton's method, since OpenCL's division may round otherwise. Each step waits for the last, so
/// several runs take their steps together.
template <int count>
TANDEM_INLINE void invert(FloatRun (&x)[count]) {
    using Bits __attribute__((vector_size(run_bytes))) = std::uint32_t;
    FloatRun guesses[count];
    TANDEM_FOR (v, count) {
        guesses[v] = FloatRun(0x7ef311c7U - Bits(x[v]));
    }
    _Pragma("GCC unroll 1") for (int step = 0; step < 4; ++step) {
        TANDEM_FOR (v, count) {
            guesses[v] += guesses[v] * (1 - x[v] * guesses[v]);
        }
    }
    TANDEM_FOR (v, count) {
        x[v] = guesses[v];
    }
}

/// Splits positions into whole pixels and the rest. NaN is far away.
TANDEM_INLINE void split(FloatRun positions, bool floors, std::int32_t* whole, float* rest) {
    constexpr float far = 0x1p22F;
    constexpr float shift = 0x1.8p23F;  // Adding it rounds.
    const FloatRun near = lowered_to(raised_to(positions, FloatRun{} - far), FloatRun{} + far);
    const FloatRun pixels = floors ? floored(near) : near + shift - shift;
    write_at(whole, __builtin_convertvector(pixels, WordRun));
    write_at(rest, near - pixels);
}

template <bool affine, bool linear>
void find_places(const float* m, int64_t row, int64_t first, Positions& __restrict positions) {
    constexpr float counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto y = static_cast<float>(row);
    const float starts[] = {m[1] * y + m[2], m[4] * y + m[5], m[7] * y + m[8]};
    const float steps[] = {m[0], m[3], m[6]};
    const FloatRun lanes = floats_from(counting) + static_cast<float>(first);
    FloatRun scales[run_length / run_words];
    TANDEM_FOR (v, run_length / run_words) {
        scales[v] = affine ? FloatRun{} + 1 : steps[2] * (lanes + float(v * run_words)) + starts[2];
    }
    if constexpr (!affine) {
        invert(scales);
    }
    TANDEM_FOR (v, run_length / run_words) {
        const int i = v * run_words;
        const FloatRun x = lanes + float(i);
        split((steps[0] * x + starts[0]) * scales[v], linear, positions.x + i, positions.right + i);
        split((steps[1] * x + starts[1]) * scales[v], linear, positions.y + i, positions.down + i);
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
        const auto find =
            row_.affine ? (row_.linear ? find_places<true, true> : find_places<true, false>)
                        : (row_.linear ? find_places<false, true> : find_places<false, false>);
        for (int64_t first = 0; first < row_.pixels; first += run_length) {
            const int64_t count = smaller(run_length, row_.pixels - first);
            T* output = static_cast<T*>(row_.output) + first * channels;
            find(row_.matrix, row_.y, first, places_);
            if (!row_.linear) {
                for (int i = 0; i < count; ++i) {
                    std::memcpy(output + i * channels, at(places_.y[i], places_.x[i]),
                                channels * sizeof(T));
                }
            } else if constexpr (std::is_same_v<T, float>) {
                blend_floats(output, count);
            } else {
                blend_bytes(output, count);
            }
        }
    }

private:
    /// The pixels that a read of two neighbours may touch. Bytes are read eight at a time.
    static constexpr int reach = sizeof(T) == 1 ? (8 + channels - 1) / channels : 3;

    TANDEM_INLINE const T* at(std::int32_t y, std::int32_t x) const {
        y = within(y, height_, row_.outside.mode);
        x = within(x, width_, row_.outside.mode);
        return (x | y) < 0 ? constant_ : image_ + (y * width_ + x) * channels;
    }

    /// Whether all four corners of a place are the border's constant.
    TANDEM_INLINE bool is_beyond(std::int32_t y, std::int32_t x) const {
        return row_.outside.mode == BorderMode::constant &&
               (x < -1 || x >= width_ || y < -1 || y >= height_);
    }

    /// An offset is negative unless the reads of its corners are inside. It says whether all are.
    TANDEM_INLINE bool find_offsets(std::int32_t* offsets) const {
        using Unsigned __attribute__((vector_size(run_bytes))) = std::uint32_t;
        WordRun any{};
        for (int i = 0; i < run_length; i += run_words) {
            const auto x = read_as<WordRun>(places_.x + i);
            const auto y = read_as<WordRun>(places_.y + i);
            const WordRun outside = (x | y | (width_ - reach - x) | (height_ - 2 - y)) >> 31;
            write_at(offsets + i,
                     WordRun((Unsigned(y) * width_ + Unsigned(x)) * channels) | outside);
            any |= outside;
        }
        std::uint64_t words[run_bytes / 8];
        std::uint64_t all = 0;
        std::memcpy(words, &any, run_bytes);
        for (const std::uint64_t word : words) {
            all |= word;
        }
        return all == 0;
    }

    void blend_floats(float* output, int64_t count) const {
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
        float sums[run_length * channels + 1];
        for (int i = 0; i < count; ++i) {
            if (offsets[i] < 0) {
                const Pixel sum = blend_at_border(i);
                std::memcpy(sums + i * channels, &sum, channels == 1 ? sizeof(float) : sizeof(sum));
                continue;
            }
            const float* top = image_ + offsets[i];
            write_at(sums + i * channels,
                     between({read(top), read(top + channels), read(top + stride),
                              read(top + stride + channels)},
                             places_.right[i], places_.down[i]));
        }
        std::memcpy(output, sums, count * channels * sizeof(float));
    }

    Pixel blend_at_border(int i) const {
        const std::int32_t x = places_.x[i];
        const std::int32_t y = places_.y[i];
        if (is_beyond(y, x)) {
            return four_from(constant_);
        }
        return between({pixel_from<channels>(at(y, x)), pixel_from<channels>(at(y, x + 1)),
                        pixel_from<channels>(at(y + 1, x)), pixel_from<channels>(at(y + 1, x + 1))},
                       places_.right[i], places_.down[i]);
    }

    /// Near a border, each pixel's corners are first copied into an image of two rows.
    void blend_bytes(Byte* output, int64_t count) const {
        const int64_t stride = width_ * channels;
        std::int32_t offsets[run_length];
        if (find_offsets(offsets)) {
            return blend_corners(image_, stride, offsets, output, count);
        }
        Byte staged[2][8 * run_length];
        std::memset(staged, constant_[0], sizeof(staged));
        for (int i = 0; i < run_length; ++i) {
            const int place = 8 * i;
            if (offsets[i] >= 0) {
                std::memcpy(staged[0] + place, image_ + offsets[i], 8);
                std::memcpy(staged[1] + place, image_ + offsets[i] + stride, 8);
            } else if (!is_beyond(places_.y[i], places_.x[i])) {
                TANDEM_FOR (k, 4) {
                    std::memcpy(staged[k / 2] + place + k % 2 * channels,
                                at(places_.y[i] + k / 2, places_.x[i] + k % 2), channels);
                }
            }
            offsets[i] = place;
        }
        blend_corners(reinterpret_cast<const Byte*>(staged), sizeof(staged[0]), offsets, output,
                      count);
    }

    __attribute__((noinline)) void blend_corners(const Byte* image, int64_t stride,
                                                 const std::int32_t* offsets, Byte* output,
                                                 int64_t count) const {
        WordRun pixels[run_length / run_words];
        for (int i = 0; i < run_length; i += run_words) {
            // The rows that follow mostly read the source further down. On Zen 5, prefetching
            // that only as far as the L2 cache often does nothing.
            TANDEM_FOR (part, (run_words + 7) / 8) {
                __builtin_prefetch(image + offsets[i + 8 * part] + 3 * stride);
            }
            const WordPairs rows[] = {gathered(image, offsets + i),
                                      gathered(image + stride, offsets + i)};
            WordRun pixel{};
            TANDEM_FOR (c, channels) {
                FloatRun corners[4];
                TANDEM_FOR (k, 4) {
                    const int byte = k % 2 * channels + c;
                    corners[k] = floats_of(byte_of(rows[k / 2].words[byte / 4], byte % 4));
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
