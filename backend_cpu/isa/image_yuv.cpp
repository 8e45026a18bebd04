// YUV to RGB. Its sums have 32 bits, and are worked out in halves, since a vector has twice as many
// of those and multiplies them faster.
#include "isa/runs.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using imaging::Color;

/// Numbers of 32 bits, which wrap.
struct Halves {
    ShortRun high;
    ShortRun low;

    static TANDEM_INLINE Halves of(std::int32_t value) {
        return {ShortRun{} + std::uint16_t(value >> 16), ShortRun{} + std::uint16_t(value)};
    }

    TANDEM_INLINE Halves operator*(ShortRun x) const {
        return {x * high + high_product(x, low), x * low};
    }

    /// A comparison that holds gives -1.
    TANDEM_INLINE Halves operator+(Halves other) const {
        const ShortRun sum = low + other.low;
#if defined(TANDEM_ISA_AVX512)
        const auto highs = __m512i(high + other.high);
        const __mmask32 carries = _mm512_cmplt_epu16_mask(__m512i(sum), __m512i(low));
        return {ShortRun(_mm512_mask_add_epi16(highs, carries, highs, _mm512_set1_epi16(1))), sum};
#else
        return {high + (other.high + 1) + ShortRun(sum >= low), sum};
#endif
    }
};

/// One of the three runs that result from taking sixteen bytes of each part in turn.
template <int run>
TANDEM_INLINE WordRun in_turns(const ByteRun (&parts)[3]) {
    constexpr int first = run * run_words;
    const WordRun two = picked(WordRun(parts[0]), WordRun(parts[1]), [](int i) {
        return (first + i) / 4 % 3 % 2 * run_words + (first + i) / 12 * 4 + i % 4;
    });
    return picked(two, WordRun(parts[2]), [](int i) {
        return (first + i) / 4 % 3 < 2 ? i : run_words + (first + i) / 12 * 4 + i % 4;
    });
}

/// Stores a run of pixels of three channels. As 3 and 16 have no common factor, each byte of a
/// plane has a place of its own in 16, which is right for one of the three sixteens that it makes.
TANDEM_INLINE void store_pixels(Byte* to, const ByteRun (&planes)[3]) {
    const auto placed = [&]<int c>() __attribute__((always_inline)) {
        return picked(planes[c], planes[c],
                      [](int i) { return i / 16 * 16 + (i + 16 - c) * 11 % 16; });
    };
    const ByteRun spread[] = {placed.operator()<0>(), placed.operator()<1>(),
                              placed.operator()<2>()};
    const ByteRun parts[] = {blended(spread, [](int i) { return i % 16 % 3; }),
                             blended(spread, [](int i) { return (i % 16 + 1) % 3; }),
                             blended(spread, [](int i) { return (i % 16 + 2) % 3; })};
    if constexpr (run_bytes == 16) {
        std::memcpy(to, parts, sizeof(parts));
    } else if constexpr (run_bytes == 32) {
        const WordRun words[] = {WordRun(parts[0]), WordRun(parts[1]), WordRun(parts[2])};
        write_at(to, picked(words[0], words[1], [](int i) { return i < 4 ? i : i + 4; }));
        write_at(to + 32, picked(words[2], words[0], [](int i) { return i < 4 ? i : i + 8; }));
        write_at(to + 64, picked(words[1], words[2], [](int i) { return i < 4 ? i + 4 : i + 8; }));
    } else {
        write_at(to, in_turns<0>(parts));
        write_at(to + 64, in_turns<1>(parts));
        write_at(to + 128, in_turns<2>(parts));
    }
}

/// The lanes of one half of each of two runs, in turn.
template <int half, class Run>
TANDEM_INLINE Run zipped(Run a, Run b) {
    constexpr int lanes = sizeof(Run) / sizeof(a[0]);
    // Only words can leave their sixteen bytes in one instruction.
    const auto spread = [](Run x) __attribute__((always_inline)) {
        return Run(picked(WordRun(x), WordRun(x),
                          [](int i) { return half * run_words / 2 + i / 4 * 2 + i % 2; }));
    };
    return picked(spread(a), spread(b), [](int i) {
        constexpr int group = 16 * lanes / run_bytes;
        return i % 2 * lanes + i / group * group + i % group / 2;
    });
}

TANDEM_INLINE void store_pixels(Byte* to, const ByteRun (&planes)[4]) {
    const ShortRun front[] = {ShortRun(zipped<0>(planes[0], planes[1])),
                              ShortRun(zipped<1>(planes[0], planes[1]))};
    const ShortRun back[] = {ShortRun(zipped<0>(planes[2], planes[3])),
                             ShortRun(zipped<1>(planes[2], planes[3]))};
    for (int64_t half = 0; half < 2; ++half, to += 2 * sizeof(ByteRun)) {
        write_at(to, zipped<0>(front[half], back[half]));
        write_at(to + run_bytes, zipped<1>(front[half], back[half]));
    }
}

template <int channels>
class YuvDecoder {
public:
    explicit YuvDecoder(const ColorRow& row)
        : y_(Halves::of(row.yuv.y)),
          swaps_chroma_(row.from == Color::nv21),
          blue_first_(starts_blue(row.to)),
          red_(row.yuv.red_v, 0),
          green_(row.yuv.green_v, row.yuv.green_u),
          blue_(0, row.yuv.blue_u) {}

    /// Each lane of 16 bits has two pixels' luma, or the chroma that they share.
    TANDEM_INLINE void decode(ByteRun luma, ShortRun chroma, Byte* to) const {
        const auto above_black = ShortRun(greater(luma, ByteRun{} + 16) - 16);
        const Halves even = y_ * (above_black & 255);
        const Halves odd = y_ * (above_black >> 8);
        const auto plane = [&](Halves tint) __attribute__((always_inline)) {
            return woven(ShortRun(SignedShortRun((even + tint).high) >> 4),
                         ShortRun(SignedShortRun((odd + tint).high) >> 4));
        };
        const ShortRun u = swaps_chroma_ ? chroma >> 8 : chroma & 255;
        const ShortRun v = swaps_chroma_ ? chroma & 255 : chroma >> 8;
        const ByteRun red = plane(red_.v * v + red_.bias);
        const ByteRun blue = plane(blue_.u * u + blue_.bias);
        ByteRun planes[channels];
        planes[channels - 1] = ~ByteRun{};
        planes[0] = blue_first_ ? blue : red;
        planes[1] = plane(green_.v * v + green_.u * u + green_.bias);
        planes[2] = blue_first_ ? red : blue;
        store_pixels(to, planes);
    }

private:
    /// What chroma adds to a channel. The bias centres it, and rounds.
    struct Tint {
        Tint(std::int32_t of_v, std::int32_t of_u)
            : v(Halves::of(of_v)),
              u(Halves::of(of_u)),
              bias(Halves::of((1 << 19) - 128 * (of_u + of_v))) {}

        Halves v;
        Halves u;
        Halves bias;
    };

    Halves y_;
    bool swaps_chroma_;
    bool blue_first_;
    Tint red_;
    Tint green_;
    Tint blue_;
};

/// The processor's own prefetching falls behind on a frame that is not in the caches.
template <int pixel_bytes>
TANDEM_INLINE void prefetch_later_run(const Byte* run) {
    constexpr int64_t pixels_ahead = 512;
    for (int line = 0; line < pixel_bytes * run_bytes; line += 64) {
        __builtin_prefetch(run + pixels_ahead * pixel_bytes + line);
    }
}

/// The row has at least a run of pixels. The last run goes back over part of the one before.
template <int channels>
void decode_runs(const ColorRow row) {
    const YuvDecoder<channels> decoder(row);
    const auto* source = static_cast<const Byte*>(row.source);
    for (int64_t next = 0; next < row.pixels; next += run_bytes) {
        const int64_t x = smaller(next, row.pixels - run_bytes);
        Byte* to = static_cast<Byte*>(row.target) + x * channels;
        prefetch_later_run<channels>(to);
        if (row.from == Color::yuyv) {
            prefetch_later_run<2>(source + 2 * x);
            const auto a = read_as<ShortRun>(source + 2 * x);
            const auto b = read_as<ShortRun>(source + 2 * x + run_bytes);
            decoder.decode(packed(a & 255, b & 255), ShortRun(packed(a >> 8, b >> 8)), to);
        } else {
            prefetch_later_run<1>(source + x);
            decoder.decode(read_as<ByteRun>(source + x), read_as<ShortRun>(row.chroma + x), to);
        }
    }
}

}  // namespace

void decode_yuv(const ColorRow& row) {
    const int channels = stored_channels(row.to);
    const auto decode = channels == 4 ? decode_runs<4> : decode_runs<3>;
    if (row.pixels >= run_bytes) {
        return decode(row);
    }
    ByteRun source[2] = {};
    ByteRun target[4];
    std::memcpy(source, row.source, row.pixels * (row.from == Color::yuyv ? 2 : 1));
    if (row.from != Color::yuyv) {
        std::memcpy(&source[1], row.chroma, row.pixels);
    }
    decode({row.from, row.to, row.yuv, source, reinterpret_cast<const Byte*>(&source[1]), target,
            run_bytes});
    std::memcpy(row.target, target, row.pixels * channels);
}

}  // namespace tandem::cpu::TANDEM_ISA
