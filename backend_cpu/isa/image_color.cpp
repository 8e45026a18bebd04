// Colour conversion among gray and the orders of RGB.
#include "isa/runs.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using imaging::Color;

/// Channel `c` of a pixel is channel `order[c]` of the source's, or 255 if there is none.
template <int from, int to, bool swaps>
struct Reorder {
    static constexpr int source_of(int byte) {
        const int channel = byte % to;
        const int own = from == 1 ? 0 : swaps && channel < 3 ? 2 - channel : channel;
        return byte >= 4 * to || (channel == 3 && from < 4) ? 16 : byte / to * from + own;
    }

    /// Each four pixels move to sixteen bytes of their own, are shuffled there, and close up again.
    template <class Bytes, class Words, int... words, int... bytes>
    static TANDEM_INLINE Words shuffled(Words x, std::integer_sequence<int, words...>,
                                        std::integer_sequence<int, bytes...>) {
        constexpr int used = sizeof...(words) / 4 * to;
        const Bytes alpha{Byte(to == 4 && source_of(bytes % 16) == 16 ? 255 : 0)...};
        auto y = Bytes(__builtin_shufflevector(x, x, words / 4 * from + words % 4 ...));
        y = __builtin_shufflevector(y, y, bytes / 16 * 16 + source_of(bytes % 16) % 16 ...);
        x = Words(y | alpha);
        return __builtin_shufflevector(x, x,
                                       (words < used ? words / to * 4 + words % to : words)...);
    }

    /// Goes on from pixel `x` while whole vectors are within both rows, and gives where it stopped.
    template <class Bytes, class Words>
    static TANDEM_INLINE int64_t in_vectors(const Byte* source, Byte* target, int64_t x,
                                            int64_t pixels) {
        constexpr int size = sizeof(Bytes);
        _Pragma("GCC unroll 4") for (; (pixels - x) * (from < to ? from : to) >= size;
                                     x += size / 4) {
            write_at(target + x * to, shuffled<Bytes>(read_as<Words>(source + x * from),
                                                      std::make_integer_sequence<int, size / 4>(),
                                                      std::make_integer_sequence<int, size>()));
        }
        return x;
    }

    static void run(const Byte* source, Byte* target, int64_t pixels) {
        int64_t x = 0;
#if defined(__AVX512BW__)
        using Bytes64 __attribute__((vector_size(64))) = Byte;
        using Words16 __attribute__((vector_size(64))) = std::int32_t;
        x = in_vectors<Bytes64, Words16>(source, target, x, pixels);
#endif
        x = in_vectors<Bytes16, Words4>(source, target, x, pixels);
        for (; x < pixels; ++x) {
            TANDEM_FOR (c, to) {
                target[x * to + c] = source_of(c) == 16 ? 255 : source[x * from + source_of(c)];
            }
        }
    }
};

template <int from, int to>
void reorder(bool swaps, const void* source, void* target, int64_t pixels) {
    (swaps && from > 1 ? Reorder<from, to, (from > 1)>::run : Reorder<from, to, false>::run)(
        static_cast<const Byte*>(source), static_cast<Byte*>(target), pixels);
}

/// RGB to BGR. A byte is the source's own, or the one two places on or back, so a run is a blend of
/// three loads. Those reach past the run, and so the row's ends are shuffled instead.
void swap_red_and_blue(const Byte* source, Byte* target, int64_t pixels) {
    const auto swap_run = [=]<int part>(int64_t pixel) __attribute__((always_inline)) {
        const int64_t at = 3 * pixel + int64_t{part} * run_bytes;
        write_at(target + at,
                 blended({read_as<ByteRun>(source + at + 2), read_as<ByteRun>(source + at),
                          read_as<ByteRun>(source + at - 2)},
                         [](int i) { return (part * run_bytes + i) % 3; }));
    };
    int64_t x = smaller(run_bytes, pixels);
    Reorder<3, 3, true>::run(source, target, x);
    for (; x + run_bytes < pixels; x += run_bytes) {
        swap_run.operator()<0>(x);
        swap_run.operator()<1>(x);
        swap_run.operator()<2>(x);
    }
    Reorder<3, 3, true>::run(source + 3 * x, target + 3 * x, pixels - x);
}

void reorder(int from, int to, bool swaps, const void* source, void* target, int64_t pixels) {
    const auto function = from == 1   ? (to == 3 ? reorder<1, 3> : reorder<1, 4>)
                          : from == 3 ? (to == 3 ? reorder<3, 3> : reorder<3, 4>)
                                      : (to == 3 ? reorder<4, 3> : reorder<4, 4>);
    function(swaps, source, target, pixels);
}

/// A run of pixels. With three channels, it reads a quarter of a run past them.
template <int channels>
TANDEM_INLINE ByteRun gray_of(const Byte* pixels, WordRun outer_weights) {
    WordRun sums[4];
    TANDEM_FOR (v, 4) {
        auto words = read_as<WordRun>(pixels + v * run_words * channels);
        if constexpr (channels == 3) {
            words = Reorder<3, 4, false>::shuffled<ByteRun>(
                words, std::make_integer_sequence<int, run_words>(),
                std::make_integer_sequence<int, run_bytes>());
        }
        sums[v] = (pair_products(words & 0xff00ff, outer_weights) +
                   pair_products(WordRun(ShortRun(words) >> 8), WordRun{} + 19235) + 16384) >>
                  15;
    }
    return packed(sums);
}

template <int channels>
void to_gray(const Byte* source, bool blue_first, Byte* gray, int64_t pixels) {
    const WordRun outer = WordRun{} + (blue_first ? 3735 | 9798 << 16 : 9798 | 3735 << 16);
    int64_t x = 0;
    for (; (pixels - x) * channels >= channels * run_bytes + run_words; x += run_bytes) {
        write_at(gray + x, gray_of<channels>(source + x * channels, outer));
    }
    for (; x < pixels; x += run_bytes) {
        const int64_t count = smaller(run_bytes, pixels - x);
        Byte staged[4 * run_bytes] = {};
        std::memcpy(staged, source + x * channels, count * channels);
        const ByteRun last = gray_of<channels>(staged, outer);
        std::memcpy(gray + x, &last, count);
    }
}

void recolor_bytes(const ColorRow& row) {
    const auto* source = static_cast<const Byte*>(row.source);
    auto* target = static_cast<Byte*>(row.target);
    const int from = stored_channels(row.from);
    const int to = stored_channels(row.to);
    const bool yuv = row.from >= Color::nv12;
    const bool swaps = starts_blue(row.from) != starts_blue(row.to);
    const int64_t pixels = row.pixels;
    if (to == 1 && row.from == Color::yuyv) {
        TANDEM_INDEPENDENT
        for (int64_t x = 0; x < pixels; ++x) {
            target[x] = static_cast<Byte>(read_as<std::uint16_t>(source + 2 * x));
        }
    } else if (to == 1 && (yuv || from == 1)) {
        std::memcpy(target, source, pixels);
    } else if (to == 1) {
        (from == 3 ? to_gray<3> : to_gray<4>)(source, swaps, target, pixels);
    } else if (yuv) {
        decode_yuv(row);
    } else if (from == 3 && to == 3 && swaps) {
        swap_red_and_blue(source, target, pixels);
    } else {
        reorder(from, to, swaps, source, target, pixels);
    }
}

template <int from, int to>
void recolor_floats(const ColorRow& row) {
    const auto* source = static_cast<const float*>(row.source);
    auto* target = static_cast<float*>(row.target);
    const bool swaps = starts_blue(row.from) != starts_blue(row.to);
    TANDEM_INDEPENDENT
    for (int64_t x = 0, pixels = row.pixels; x < pixels; ++x) {
        const float first = source[x * from];
        const float green = source[x * from + (from > 1 ? 1 : 0)];
        const float third = source[x * from + (from > 1 ? 2 : 0)];
        const float values[] = {swaps ? third : first, green, swaps ? first : third,
                                from == 4 ? source[x * from + 3] : 1};
        TANDEM_FOR (c, to) {
            target[x * to + c] = to == 1 && from > 1
                                     ? values[0] * 0.299F + green * 0.587F + values[2] * 0.114F
                                     : values[c];
        }
    }
}

template <int from>
void recolor_floats_from(const ColorRow& row) {
    const int to = stored_channels(row.to);
    (to == 1   ? recolor_floats<from, 1>
     : to == 3 ? recolor_floats<from, 3>
               : recolor_floats<from, 4>)(row);
}

}  // namespace

void recolor(DType dtype, const ColorRow& row) {
    const int from = stored_channels(row.from);
    (dtype == DType::u8 ? recolor_bytes
     : from == 1        ? recolor_floats_from<1>
     : from == 3        ? recolor_floats_from<3>
                        : recolor_floats_from<4>)(row);
}

}  // namespace tandem::cpu::TANDEM_ISA
