// Convolution straight from the image, for groups that have too few outputs to fill a GEMM's tile
// or to pay for im2col. A kernel row is taken in pieces of width 3 or 1.
#include "isa/entries.h"
#include "isa/slide.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

/// The pixels in a run. Images are mostly a multiple of 7 or of 8 wide.
constexpr int short_run = 8;
constexpr int long_run = vector_registers == 32 ? 14 : short_run;

/// One vector of outputs of a run of pixels.
struct DirectTile {
    const float* image;  ///< At its group's inputs, in the first kernel row inside the image.
    const float* weights;
    TapRange rows;
    int64_t left;    ///< The input column under its first tap.
    int64_t inputs;  ///< The channels that it reads.
    int64_t channel;
    int64_t outputs;
    RunOutput output;
};

/// For each lane, the first input of its group.
TANDEM_INLINE Vector<int> first_inputs(const SlidingWindow& g, const DirectLayout& layout) {
    int firsts[lanes] = {};
    for (int64_t lane = 0; lane < layout.groups * layout.outputs; ++lane) {
        firsts[lane] = static_cast<int>(lane / layout.outputs * (g.input_channels / g.groups));
    }
    return load(firsts);
}

/// With `edge`, some inputs are padding or some outputs do not exist.
template <DirectLanes kind, int width, int stride, int pixels, bool edge>
__attribute__((flatten, noinline)) void direct_tile(const Stencil& job, const DirectTile& tile,
                                                    const Vector<int>& firsts) {
    using enum DirectLanes;
    const SlidingWindow& g = *job.geometry;
    const int64_t members = job.direct.members;
    const int64_t spacing = width == 1 ? g.x.stride : 1;
    const int64_t step = spacing * g.input_channels;
    const int64_t row_stride = g.y.dilation * g.x.input * g.input_channels;
    Floats sums[pixels];
    TANDEM_FOR (p, pixels) {
        sums[p] = Floats(0.0F);
    }
    for (int64_t tap = 0; tap < g.x.kernel; tap += width) {
        const int64_t left = tile.left + tap * g.x.dilation;
        const uint64_t inside =
            edge ? inside_bits(g.x, left, span_of(pixels, width, stride), spacing) : 0;
        const float* line = tile.image + left * g.input_channels;
        const float* weight =
            tile.weights + (tap * g.y.kernel + tile.rows.first * width) * members * lanes;
        for (int64_t row = 0; row < tile.rows.count; ++row, line += row_stride) {
#pragma GCC unroll 1
            for (int64_t member = 0; member < members; ++member, weight += width * lanes) {
                Floats weights[width];
                TANDEM_FOR (t, width) {
                    weights[t] = load(weight + t * lanes);
                }
                const int64_t first = kind == inputs ? member * lanes : kind == groups ? 0 : member;
                const int64_t count = smaller(tile.inputs - first, lanes);
                const Vector<int> sources = firsts + Vector<int>(static_cast<int>(member));
                const auto slide = [&](auto columns) {
                    slide_taps<stride, edge>(
                        sums, weights, line + first, step, inside, [&](const float* input) {
                            return kind == outputs  ? Floats(*input)
                                   : kind == groups ? permuted(columns.read(input, 0), sources)
                                                    : columns.read(input, 0);
                        });
                };
                // Only AVX-512 loads part of a vector as quickly as all of it.
                const bool is_whole = kind == outputs || (lanes < 16 && count == lanes);
                is_whole ? slide(Columns<1, false>{}) : slide(Columns<1, true>{count});
            }
        }
    }
    if constexpr (kind == inputs) {
        TANDEM_FOR (p, pixels) {
            sums[p] = Floats(fold_lanes(sums[p], [](Floats a, Floats b) { return a + b; }));
        }
    }
    if (tile.outputs == lanes) {
        finish_run<edge>(sums, job, tile.output, tile.channel, Columns<1, false>{});
    } else {
        finish_run<edge>(sums, job, tile.output, tile.channel, Columns<1, true>{tile.outputs});
    }
}

template <DirectLanes kind, int width, int stride>
void direct_row(const Stencil& job) {
    const SlidingWindow& g = *job.geometry;
    const DirectLayout& layout = job.direct;
    const int64_t group_inputs = g.input_channels / g.groups;
    const int64_t group_outputs = g.output_channels / g.groups;
    const int64_t vector_weights = g.y.kernel * g.x.kernel * layout.members * lanes;
    const Vector<int> firsts = kind == DirectLanes::groups ? first_inputs(g, layout) : 0;
    const TapRange rows = taps_of(g.y, job.y);
    const float* image =
        static_cast<const float*>(job.image) + rows.input * g.x.input * g.input_channels;
    for (int64_t x = job.first_x, pixels = 0; x < job.last_x; x += pixels) {
        const int64_t rest = job.last_x - x;
        const bool is_short = rest <= short_run || (rest > long_run && rest <= 2 * short_run);
        pixels = smaller(rest, is_short ? short_run : long_run);
        const int64_t left = x * g.x.stride - g.x.pad_start;
        const int64_t right = left + (pixels - 1) * g.x.stride + (g.x.kernel - 1) * g.x.dilation;
        const auto run_tile = pixels == long_run && left >= 0 && right < g.x.input
                                  ? direct_tile<kind, width, stride, long_run, false>
                              : is_short ? direct_tile<kind, width, stride, short_run, true>
                                         : direct_tile<kind, width, stride, long_run, true>;
        const RunOutput run{(x - job.first_x) * g.output_channels, g.output_channels, pixels};
        const float* weights = job.weights;
        for (int64_t group = 0; group < g.groups; group += layout.groups) {
            const int64_t held = smaller(layout.groups, g.groups - group);
            for (int64_t output = 0; output < group_outputs; output += layout.outputs) {
                run_tile(job,
                         {.image = image + group * group_inputs,
                          .weights = weights,
                          .rows = rows,
                          .left = left,
                          .inputs = held * group_inputs,
                          .channel = group * group_outputs + output,
                          .outputs = held * smaller(layout.outputs, group_outputs - output),
                          .output = run},
                         firsts);
                weights += vector_weights;
            }
        }
    }
}

template <DirectLanes kind>
StencilFunction direct_row_for(int64_t width, int64_t stride) {
    return width == 1    ? direct_row<kind, 1, 1>
           : stride == 1 ? direct_row<kind, 3, 1>
                         : direct_row<kind, 3, 2>;
}

}  // namespace

void direct_conv(const Stencil& job) {
    using enum DirectLanes;
    const auto row_for = job.direct.lanes == outputs  ? direct_row_for<outputs>
                         : job.direct.lanes == groups ? direct_row_for<groups>
                                                      : direct_row_for<inputs>;
    row_for(job.direct.width, job.geometry->x.stride)(job);
}

}  // namespace tandem::cpu::TANDEM_ISA
