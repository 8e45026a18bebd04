// Resizing along a row, and the normalisation after it.
#include "isa/runs.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// `fixed` is the number of taps, or 0 for any. An `exact` pixel touches no value past its own.
template <class T, int channels, int fixed, bool exact = false>
TANDEM_INLINE void sum_taps(const RowTaps& job, int64_t first, int64_t end) {
    const auto read = [](const T* pixel) {
        if constexpr (channels == 1) {
            return static_cast<float>(*pixel);
        } else {
            return exact ? pixel_from<channels>(pixel) : four_from(pixel);
        }
    };
    const int64_t taps = fixed > 0 ? fixed : job.taps;
    const T* source = static_cast<const T*>(job.source);
    _Pragma("GCC unroll 2") for (int64_t x = first; x < end; ++x) {
        const T* pixel = source + (job.firsts[x] - job.origin) * channels;
        const float* weights = job.weights + x * taps;
        auto sum = read(pixel) * weights[0];
        for (int64_t tap = 1; tap < taps; ++tap) {
            sum += read(pixel + tap * channels) * weights[tap];
        }
        std::memcpy(job.output + x * channels, &sum,
                    exact ? channels * sizeof(float) : sizeof(sum));
    }
}

/// Four floats from each of some addresses.
template <int count = run_words / 4>
TANDEM_INLINE auto side_by_side(const float* const* pixels, int64_t offset) {
    if constexpr (count == 1) {
        return four_from(pixels[0] + offset);
    } else {
        return [&]<int... i>(std::integer_sequence<int, i...>) __attribute__((always_inline)) {
            return __builtin_shufflevector(side_by_side<count / 2>(pixels, offset),
                                           side_by_side<count / 2>(pixels + count / 2, offset),
                                           i...);
        }(std::make_integer_sequence<int, 4 * count>());
    }
}

/// Sums of four taps for as many pixels at once as a run holds. It gives where it has stopped,
/// which is short of the end.
template <int channels>
TANDEM_INLINE int64_t sum_four_taps(const RowTaps& job, int64_t end) {
    constexpr int group = run_words / 4;
    int64_t x = 0;
    for (; (end - x) * channels >= run_words; x += group) {
        const float* pixels[group];
        TANDEM_FOR (p, group) {
            pixels[p] =
                static_cast<const float*>(job.source) + (job.firsts[x + p] - job.origin) * channels;
        }
        const auto weights = read_as<FloatRun>(job.weights + 4 * x);
        const auto term = [&]<int tap>() __attribute__((always_inline)) {
            return side_by_side(pixels, tap * channels) *
                   picked(weights, weights, [](int i) { return i / 4 * 4 + tap; });
        };
        const FloatRun sums = term.template operator()<0>() + term.template operator()<1>() +
                              term.template operator()<2>() + term.template operator()<3>();
        write_at(job.output + x * channels, picked(sums, sums, [](int i) {
                     return (i / channels * 4 + i % channels) % run_words;
                 }));
    }
    return x;
}

template <class T, int channels>
void taps_along_row(const RowTaps& given) {
    const RowTaps job = given;
    int64_t roomy = job.pixels;
    if constexpr (channels == 3) {
        for (--roomy;
             roomy > 0 && job.firsts[roomy - 1] - job.origin + job.taps == job.source_pixels;
             --roomy) {
        }
    }
    int64_t done = 0;
    if constexpr (std::is_same_v<T, float> && channels > 1 && run_words > 4) {
        done = job.taps == 4 ? sum_four_taps<channels>(job, roomy) : 0;
    }
    job.taps == 1   ? sum_taps<T, channels, 1>(job, 0, roomy)
    : job.taps == 2 ? sum_taps<T, channels, 2>(job, 0, roomy)
    : job.taps == 3 ? sum_taps<T, channels, 3>(job, 0, roomy)
    : job.taps == 4 ? sum_taps<T, channels, 4>(job, done, roomy)
                    : sum_taps<T, channels, 0>(job, 0, roomy);
    if constexpr (channels == 3) {
        sum_taps<T, 3, 0, true>(job, roomy, job.pixels);
    }
}

/// Planes from u8 pixels, by way of a word for each.
void normalise_words(const NormalisedRow& row) {
    using enum imaging::Color;
    constexpr int64_t most = 256;
    for (int64_t first = 0; first < row.pixels; first += most) {
        const int64_t count = smaller(most, row.pixels - first);
        std::int32_t words[most];
        recolor(DType::u8, {row.source_channels == 3 ? rgb : rgba,
                            rgba,
                            {},
                            static_cast<const Byte*>(row.source) + first * row.source_channels,
                            nullptr,
                            words,
                            count});
        for (int64_t c = 0; c < row.channels; ++c) {
            in_blocks<run_words>(
                words, row.output + c * row.plane_stride + first, count,
                [bits = 8 * row.order[c], factor = row.factors[c], shift = row.shifts[c]](
                    const std::int32_t* from, float* to) {
                    write_at(to, floats_of(read_as<WordRun>(from) >> bits & 255) * factor + shift);
                });
        }
    }
}

template <class T, int from>
void normalise_as(const NormalisedRow row) {
    const T* source = static_cast<const T*>(row.source);
    if (row.plane_stride == 0 && row.channels > 1) {
        const int64_t to = row.channels;
        const auto factors = read_as<Pixel>(row.factors);
        const auto shifts = read_as<Pixel>(row.shifts);
        const auto normalised = [&, swaps = row.order[0] == 2](int64_t x) {
            const Pixel pixel = four_from(source + x * from);
            return (swaps ? __builtin_shufflevector(pixel, pixel, 2, 1, 0, 3) : pixel) * factors +
                   shifts;
        };
        for (int64_t x = 0; x < row.pixels - 1; ++x) {
            write_at(row.output + x * to, normalised(x));
        }
        const Pixel last = normalised(row.pixels - 1);
        std::memcpy(row.output + (row.pixels - 1) * to, &last, to * sizeof(float));
        return;
    }
    if constexpr (sizeof(T) == 1 && from > 1) {
        normalise_words(row);
    } else {
        for (int64_t c = 0; c < row.channels; ++c) {
            const T* channel = source + row.order[c];
            float* plane = row.output + c * row.plane_stride;
            const float factor = row.factors[c];
            const float shift = row.shifts[c];
            TANDEM_INDEPENDENT
            for (int64_t x = 0; x < row.pixels; ++x) {
                plane[x] = static_cast<float>(channel[x * from]) * factor + shift;
            }
        }
    }
}

}  // namespace

TapsFunction row_taps(DType dtype, int64_t channels) {
    return dtype == DType::u8 ? TANDEM_BY_CHANNELS(taps_along_row, Byte)
                              : TANDEM_BY_CHANNELS(taps_along_row, float);
}

void normalise_row(const NormalisedRow& row) {
    const int64_t channels = row.source_channels;
    (row.dtype == DType::u8 ? TANDEM_BY_CHANNELS(normalise_as, Byte)
                            : TANDEM_BY_CHANNELS(normalise_as, float))(row);
}

}  // namespace tandem::cpu::TANDEM_ISA
