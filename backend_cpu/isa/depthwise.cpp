// Depthwise convolution with a common width and stride. A vector of channels slides along a run of
// outputs, so that each input is loaded once for all the taps of a kernel row that meet it.
// A wider row is taken in pieces of width 1. A convolution in narrow groups slides in the same way,
// once for each of a group's input channels.
#include "isa/entries.h"
#include "isa/taps.h"
#include "isa/tile_epilogue.h"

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
    int64_t channels;
    int64_t group_channels;
    int64_t filter_size;
    uint64_t inside;  ///< A bit for each input pixel of a row.
    int64_t pixels;
    int64_t offset;  ///< In the output.
};

constexpr int span_of(int width, int stride) { return (run_pixels - 1) * stride + width; }

/// Which inputs a vector of output channels reads.
enum class GroupFit {
    depthwise,
    in_lanes,   ///< It holds several whole groups, and each lane reads those of its own.
    in_vectors  ///< It is all or part of one group.
};

/// For each lane, input channel `member` of its group.
template <GroupFit fit, bool ragged>
TANDEM_INLINE Floats read_input(const float* group, int64_t member, int64_t group_channels,
                                Columns<1, ragged> columns) {
    if constexpr (fit == GroupFit::depthwise) {
        return columns.read(group, 0);
    } else if constexpr (fit == GroupFit::in_vectors) {
        return Floats(group[member]);
    } else {
        constexpr int numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        const Vector<int> firsts = load(numbers) & Vector<int>(static_cast<int>(-group_channels));
        return permuted(load(group), firsts + Vector<int>(static_cast<int>(member)));
    }
}

/// With `edge`, some inputs are padding or some outputs do not exist.
template <int width, int stride, GroupFit fit, bool edge, bool ragged>
TANDEM_INLINE void slide(const Stencil& job, const PixelRun& run, int64_t channel,
                         Columns<1, ragged> columns) {
    constexpr int inputs = span_of(width, stride);
    constexpr bool is_grouped = fit != GroupFit::depthwise;
    const int64_t step = run.channels;
    const int64_t weight_step = is_grouped ? lanes : step;
    const int64_t pieces = is_grouped ? run.group_channels : width == 1 ? run.kernel_width : 1;
    const float* weight = run.weights + (is_grouped ? channel * run.filter_size : channel);
    const float* image = run.image + channel - (fit == GroupFit::in_vectors ? channel % pieces : 0);
    Floats sums[run_pixels];
    TANDEM_FOR (p, run_pixels) {
        sums[p] = Floats(0.0F);
    }
#pragma GCC unroll 1
    for (int64_t row = 0; row < run.kernel_rows; ++row) {
        for (int64_t piece = 0; piece < pieces; ++piece) {
            const int64_t shift = is_grouped ? 0 : piece;
            Floats weights[width];
            TANDEM_FOR (tap, width) {
                weights[tap] = columns.read(weight, 0);
                advance(weight, weight_step);
            }
            const float* input = image + row * run.row_stride + shift * step;
            TANDEM_FOR (x, inputs) {
                if (!edge || __builtin_expect((run.inside >> shift & 1U << x) != 0, 1)) {
                    const Floats value = read_input<fit>(input, piece, pieces, columns);
                    TANDEM_FOR (p, run_pixels) {
                        if (const int tap = x - p * stride; tap >= 0 && tap < width) {
                            accumulate(sums[p], value, weights[tap]);
                        }
                    }
                }
                advance(input, step);
            }
        }
    }

    const TileEpilogue& epilogue = job.epilogue;
    const Floats bias = epilogue.bias ? columns.read(epilogue.bias + channel, 0) : Floats(0.0F);
    TANDEM_FOR (p, run_pixels) {
        sums[p] += bias;
    }
    if (epilogue.residual != nullptr) {
        const float* residual = epilogue.residual + run.offset + channel;
        TANDEM_FOR (p, run_pixels) {
            sums[p] += !edge || p < run.pixels ? columns.read(residual, 0) : Floats(0.0F);
            advance(residual, step);
        }
    }
    if (epilogue.lowest > -infinity || epilogue.highest < infinity) {
        TANDEM_FOR (p, run_pixels) {
            sums[p] = formula::clip(sums[p], {epilogue.lowest, epilogue.highest});
        }
    }
    float* output = static_cast<float*>(job.output) + run.offset + channel;
    TANDEM_FOR (p, run_pixels) {
        if (!edge || __builtin_expect(p < run.pixels, 1)) {
            columns.write(output, 0, sums[p]);
            advance(output, step);
        }
    }
}

template <int width, int stride, GroupFit fit = GroupFit::depthwise>
__attribute__((flatten)) void slide_row(const Stencil& stencil) {
    // Local copies, which the compiler knows that no store to the output changes.
    const Stencil job = stencil;
    const SlidingWindow g = *job.geometry;
    const int64_t channels = g.input_channels;
    const int64_t group_channels = channels / g.groups;
    const int64_t tap_size = fit == GroupFit::depthwise ? channels : group_channels * lanes;
    const TapRange rows = taps_of(g.y, job.y);
    const int64_t kernel_width = width == 1 ? g.x.kernel : width;
    const int64_t inputs = span_of(1, stride) + kernel_width - 1;
    for (int64_t x = job.first_x; x < job.last_x; x += run_pixels) {
        const int64_t left = x * stride - g.x.pad_start;
        const auto below = [&](int64_t limit) {
            return limit > left ? (1ULL << smaller(limit - left, inputs)) - 1 : 0ULL;
        };
        const PixelRun run{
            static_cast<const float*>(job.image) + (rows.input * g.x.input + left) * channels,
            job.weights + rows.first * kernel_width * tap_size,
            rows.count,
            kernel_width,
            g.y.dilation * g.x.input * channels,
            channels,
            group_channels,
            g.y.kernel * kernel_width * group_channels,
            below(g.x.input) & ~below(0),
            smaller(run_pixels, job.last_x - x),
            (x - job.first_x) * channels};
        int64_t channel = 0;
        if (run.inside == (1ULL << inputs) - 1 && run.pixels == run_pixels) {
            for (; channel + lanes <= channels; channel += lanes) {
                slide<width, stride, fit, false>(job, run, channel, Columns<1, false>{});
            }
        }
        for (; channel + lanes <= channels; channel += lanes) {
            slide<width, stride, fit, true>(job, run, channel, Columns<1, false>{});
        }
        if (fit == GroupFit::depthwise && channel < channels) {
            slide<width, stride, fit, true>(job, run, channel,
                                            Columns<1, true>{channels - channel});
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

StencilFunction narrow_groups(const SlidingWindow& conv) {
    constexpr int64_t widest_group = 32;
    const int64_t width = conv.input_channels / conv.groups;
    if (conv.groups == 1 || width == 0 || width > widest_group ||
        conv.output_channels != conv.input_channels || conv.input_channels % lanes != 0 ||
        conv.x.kernel != 3 || conv.x.stride > 2 || conv.x.dilation > 1 ||
        conv.x.output < run_pixels / 2) {
        return nullptr;
    }
    using enum GroupFit;
    if (width % lanes == 0) {
        return conv.x.stride == 1 ? slide_row<3, 1, in_vectors> : slide_row<3, 2, in_vectors>;
    }
    if (lanes % width == 0) {
        return conv.x.stride == 1 ? slide_row<3, 1, in_lanes> : slide_row<3, 2, in_lanes>;
    }
    return nullptr;
}

}  // namespace tandem::cpu::TANDEM_ISA
