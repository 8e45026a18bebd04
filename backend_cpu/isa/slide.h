// What depthwise and direct convolution share. One vector of accumulators for each of a run of
// pixels slides along a row, so that each input is loaded once for all the taps that meet it.
#pragma once

#include "isa/taps.h"
#include "isa/tile_epilogue.h"

namespace tandem::cpu::TANDEM_ISA {

/// The inputs under a run.
constexpr int span_of(int pixels, int width, int stride) { return (pixels - 1) * stride + width; }

/// A bit for each of `count` inputs that is inside the image. They are `spacing` apart.
TANDEM_INLINE uint64_t inside_bits(const SlidingAxis& x, int64_t first, int64_t count,
                                   int64_t spacing = 1) {
    const auto below = [&](int64_t limit) {
        const int64_t inputs = (limit - first + spacing - 1) / spacing;
        return inputs > 0 ? (1ULL << smaller(inputs, count)) - 1 : 0ULL;
    };
    return below(x.input) & ~below(0);
}

/// Adds the terms of `width` neighbouring taps. Without `edge`, every input is inside.
template <int stride, bool edge, int pixels, int width, class Read>
TANDEM_INLINE void slide_taps(Floats (&sums)[pixels], const Floats (&weights)[width],
                              const float* input, int64_t step, uint64_t inside, Read read) {
    constexpr int inputs = span_of(pixels, width, stride);
    TANDEM_FOR (x, inputs) {
        if (!edge || __builtin_expect((inside & 1U << x) != 0, 1)) {
            const Floats value = read(input);
            TANDEM_FOR (p, pixels) {
                if (const int tap = x - p * stride; tap >= 0 && tap < width) {
                    accumulate(sums[p], value, weights[tap]);
                }
            }
        }
        advance(input, step);
    }
}

/// Where a run's results go: from `offset` in a Stencil's output on, a pixel's `channels` apart.
struct RunOutput {
    int64_t offset;
    int64_t channels;
    int64_t pixels;
};

/// Applies the epilogue, and stores. Without `edge`, every pixel exists.
template <bool edge, int pixels, bool ragged>
TANDEM_INLINE void finish_run(Floats (&sums)[pixels], const Stencil& job, const RunOutput& run,
                              int64_t channel, Columns<1, ragged> columns) {
    const TileEpilogue& epilogue = job.epilogue;
    const Floats bias = epilogue.bias ? columns.read(epilogue.bias + channel, 0) : Floats(0.0F);
    TANDEM_FOR (p, pixels) {
        sums[p] += bias;
    }
    if (epilogue.residual != nullptr) {
        const float* residual = epilogue.residual + run.offset + channel;
        TANDEM_FOR (p, pixels) {
            sums[p] += !edge || p < run.pixels ? columns.read(residual, 0) : Floats(0.0F);
            advance(residual, run.channels);
        }
    }
    if (epilogue.lowest > -infinity || epilogue.highest < infinity) {
        TANDEM_FOR (p, pixels) {
            sums[p] = formula::clip(sums[p], {epilogue.lowest, epilogue.highest});
        }
    }
    float* output = static_cast<float*>(job.output) + run.offset + channel;
    TANDEM_FOR (p, pixels) {
        if (!edge || __builtin_expect(p < run.pixels, 1)) {
            columns.write(output, 0, sums[p]);
            advance(output, run.channels);
        }
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
