// Pooling and any depthwise convolution: vectors run across the channels of one output pixel.
// Where windows are pooled a pixel apart, they run on into the next pixels.
#include "isa/entries.h"
#include "isa/reducers.h"
#include "isa/taps.h"
#include "isa/tile_epilogue.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

struct Pixel {
    TapRange y;
    TapRange x;
    int64_t number;  ///< In the call.
    int64_t offset;  ///< In the output.
};

/// Calls `visit(position in the image, position in the weights)` for channel 0 of each tap.
template <class Visit>
TANDEM_INLINE void for_each_tap(const SlidingWindow& geometry, const Pixel& pixel, Visit visit) {
    const int64_t channels = geometry.input_channels;
    const int64_t input_step = geometry.x.dilation * channels;
    for (int64_t y = 0; y < pixel.y.count; ++y) {
        const int64_t row = pixel.y.input + y * geometry.y.dilation;
        int64_t input = (row * geometry.x.input + pixel.x.input) * channels;
        int64_t weight = ((pixel.y.first + y) * geometry.x.kernel + pixel.x.first) * channels;
        for (int64_t x = 0; x < pixel.x.count; ++x, input += input_step, weight += channels) {
            visit(input, weight);
        }
    }
}

struct Depthwise {
    using Element = float;
    static constexpr bool treats_channels_alike = false;

    template <int vectors, bool ragged>
    static void run(const Stencil& job, const Pixel& pixel, int64_t channel,
                    Columns<vectors, ragged> columns) {
        const float* image = static_cast<const float*>(job.image) + channel;
        const float* weights = job.weights + channel;
        Floats sums[1][vectors];
        for_each_vector<1, vectors>([&](int, int v) { sums[0][v] = Floats(0.0F); });
        for_each_tap(*job.geometry, pixel, [&](int64_t input, int64_t weight) {
            for_each_vector<1, vectors>([&](int, int v) {
                sums[0][v] = multiply_add(columns.read(image + input, v),
                                          columns.read(weights + weight, v), sums[0][v]);
            });
        });
        const int64_t offset = pixel.offset + channel;
        apply_epilogue(sums, job.epilogue, columns, pixel.number, channel);
        for_each_vector<1, vectors>([&](int, int v) {
            columns.write(static_cast<float*>(job.output) + offset, v, sums[0][v]);
        });
    }
};

template <class T, class Reducer>
struct Pooling {
    using Element = T;
    static constexpr bool treats_channels_alike = true;

    template <int vectors, bool ragged>
    static void run(const Stencil& job, const Pixel& pixel, int64_t channel,
                    Columns<vectors, ragged> columns) {
        const T* image = static_cast<const T*>(job.image) + channel;
        Vector<T> totals[vectors];
        for_each_vector<1, vectors>([&](int, int v) { totals[v] = Vector<T>(Reducer::identity); });
        for_each_tap(*job.geometry, pixel, [&](int64_t input, int64_t) {
            for_each_vector<1, vectors>([&](int, int v) {
                totals[v] = Reducer::combine(totals[v], columns.read(image + input, v));
            });
        });
        for_each_vector<1, vectors>([&](int, int v) {
            if constexpr (std::is_same_v<Reducer, Sum<float>>) {
                totals[v] /= static_cast<float>(job.count_padding ? pixel.y.padded * pixel.x.padded
                                                                  : pixel.y.count * pixel.x.count);
            }
            columns.write(static_cast<T*>(job.output) + pixel.offset + channel, v, totals[v]);
        });
    }
};

/// Covers the channels with runs of `vectors` vectors, and then with ever shorter ones.
template <class Kernel, int vectors>
TANDEM_INLINE void run_channels(const Stencil& job, const Pixel& pixel, int64_t channel,
                                int64_t channels) {
    constexpr int width = vectors * lanes_of<typename Kernel::Element>;
    for (; channel + width <= channels; channel += width) {
        Kernel::run(job, pixel, channel, Columns<vectors, false>{});
    }
    if constexpr (vectors > 1) {
        run_channels<Kernel, vectors / 2>(job, pixel, channel, channels);
    } else if (channel < channels) {
        Kernel::run(job, pixel, channel, Columns<1, true>{channels - channel});
    }
}

template <class Kernel, int vectors>
__attribute__((flatten)) void run_row(const Stencil& stencil) {
    // Local copies, which the compiler knows that no store to the output changes.
    const SlidingWindow geometry = *stencil.geometry;
    Stencil job = stencil;
    job.geometry = &geometry;

    const TapRange rows = taps_of(geometry.y, job.y);
    const SlidingAxis& axis = geometry.x;
    const int64_t whole_end = axis.input + axis.pad_start - (axis.kernel - 1) * axis.dilation;
    for (int64_t x = job.first_x; x < job.last_x;) {
        const Pixel pixel{rows, taps_of(axis, x), x - job.first_x,
                          (x - job.first_x) * geometry.input_channels};
        const bool runs_on =
            Kernel::treats_channels_alike && axis.stride == 1 && pixel.x.count == axis.kernel;
        const int64_t end = runs_on ? smaller(whole_end, job.last_x) : x + 1;
        run_channels<Kernel, vectors>(job, pixel, 0, (end - x) * geometry.input_channels);
        x = end;
    }
}

}  // namespace

void any_depthwise(const Stencil& stencil) { run_row<Depthwise, 8>(stencil); }

StencilFunction pool(PoolKind kind, DType dtype) {
    if (kind == PoolKind::average) {
        return run_row<Pooling<float, Sum<float>>, 4>;
    }
    return for_type<StencilFunction>(dtype, []<class T>(T) -> StencilFunction {
        return run_row<Pooling<T, Greatest<T>>, (std::is_same_v<T, float> ? 4 : 1)>;
    });
}

}  // namespace tandem::cpu::TANDEM_ISA
