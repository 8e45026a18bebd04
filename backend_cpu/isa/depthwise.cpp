// Depthwise convolution with a common width and stride. A wider row is taken in pieces of width 1.
#include "isa/entries.h"
#include "isa/slide.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// Enough accumulators to hide the latency of a multiply-add.
constexpr int run_pixels = 8;

/// A run of outputs, and the inputs that it reads.
struct PixelRun {
    const float* image;  ///< At the first kernel row inside the image. Its start may be padding.
    const float* weights;
    int64_t kernel_rows;
    int64_t kernel_width;
    int64_t row_stride;
    uint64_t inside;  ///< A bit for each input pixel of a row.
    RunOutput output;
};

/// With `edge`, some inputs are padding or some outputs do not exist.
template <int width, int stride, bool edge, bool ragged>
TANDEM_INLINE void slide(const Stencil& job, const PixelRun& run, int64_t channel,
                         Columns<1, ragged> columns) {
    const auto read = [=](const float* from) { return columns.read(from, 0); };
    const int64_t step = run.output.channels;
    const float* weight = run.weights + channel;
    Floats sums[run_pixels];
    TANDEM_FOR (p, run_pixels) {
        sums[p] = Floats(0.0F);
    }
#pragma GCC unroll 1
    for (int64_t row = 0; row < run.kernel_rows; ++row) {
        for (int64_t piece = 0; piece < (width == 1 ? run.kernel_width : 1); ++piece) {
            Floats weights[width];
            TANDEM_FOR (tap, width) {
                weights[tap] = read(weight);
                advance(weight, step);
            }
            const float* input = run.image + row * run.row_stride + piece * step + channel;
            slide_taps<stride, edge>(sums, weights, input, step, run.inside >> piece, read);
        }
    }
    finish_run<edge>(sums, job, run.output, channel, columns);
}

template <int width, int stride>
__attribute__((flatten)) void slide_row(const Stencil& stencil) {
    // Local copies, which the compiler knows that no store to the output changes.
    const Stencil job = stencil;
    const SlidingWindow g = *job.geometry;
    const int64_t channels = g.input_channels;
    const TapRange rows = taps_of(g.y, job.y);
    const int64_t kernel_width = width == 1 ? g.x.kernel : width;
    const int64_t inputs = span_of(run_pixels, 1, stride) + kernel_width - 1;
    for (int64_t x = job.first_x; x < job.last_x; x += run_pixels) {
        const int64_t left = x * stride - g.x.pad_start;
        const PixelRun run{
            static_cast<const float*>(job.image) + (rows.input * g.x.input + left) * channels,
            job.weights + rows.first * kernel_width * channels,
            rows.count,
            kernel_width,
            g.y.dilation * g.x.input * channels,
            inside_bits(g.x, left, inputs),
            {(x - job.first_x) * channels, channels, smaller(run_pixels, job.last_x - x)}};
        int64_t channel = 0;
        if (run.inside == (1ULL << inputs) - 1 && run.output.pixels == run_pixels) {
            for (; channel + lanes <= channels; channel += lanes) {
                slide<width, stride, false>(job, run, channel, Columns<1, false>{});
            }
        }
        for (; channel + lanes <= channels; channel += lanes) {
            slide<width, stride, true>(job, run, channel, Columns<1, false>{});
        }
        if (channel < channels) {
            slide<width, stride, true>(job, run, channel, Columns<1, true>{channels - channel});
        }
    }
}

}  // namespace

StencilFunction depthwise(const SlidingAxis& x) {
    constexpr struct {
        int width;
        int stride;
        StencilFunction function;
    } sliders[] = {{3, 1, slide_row<3, 1>},
                   {3, 2, slide_row<3, 2>},
                   {5, 1, slide_row<5, 1>},
                   {5, 2, slide_row<5, 2>},
                   {7, 1, slide_row<7, 1>}};
    if (x.dilation > 1 || x.output < run_pixels / 2) {
        return any_depthwise;
    }
    for (const auto& slider : sliders) {
        if (x.kernel == slider.width && x.stride == slider.stride) {
            return slider.function;
        }
    }
    const bool is_wide = x.stride == 1 && x.kernel > 7 && x.kernel + run_pixels <= 64;
    return is_wide ? slide_row<1, 1> : any_depthwise;
}

}  // namespace tandem::cpu::TANDEM_ISA
