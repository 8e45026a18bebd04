// The transform of a Winograd convolution's filters: into planes for the GEMM micro-kernel, or for
// a few tiles in the registers that multiply them.
#include "isa/winograd.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using namespace winograd;

constexpr int taps = 9;
constexpr float inner_points[] = {0, a, -a, b, -b};

/// Calls `use(point, value)` for the six points of three taps.
template <class Use>
TANDEM_INLINE void spread_taps(Floats first, Floats second, Floats third, Use use) {
    use(0, first);
    const Floats even_a = multiply_add(third, a2, first);
    use(1, multiply_add(second, a, even_a));
    use(2, multiply_add(second, -a, even_a));
    const Floats even_b = multiply_add(third, b2, first);
    use(3, multiply_add(second, b, even_b));
    use(4, multiply_add(second, -b, even_b));
    use(5, third);
}

/// The value at a point of three taps that are `step` apart.
TANDEM_INLINE Floats at_point(const float* tap, int64_t step, Floats point) {
    return multiply_add(multiply_add(load(tap + 2 * step), point, load(tap + step)), point,
                        load(tap));
}

/// Stores a vector of filters' part in the guard's two planes.
TANDEM_INLINE void guard_filters(const float* first, int64_t tap_stride, float* floor,
                                 float* energy) {
    using namespace winograd_guard;
    Floats least(infinity);
    Floats total(0.0F);
    Floats squares(least_filter_energy);
    TANDEM_FOR (tap, taps) {
        const Floats magnitude = xsimd::abs(load(first + tap * tap_stride));
        least = xsimd::min(least, magnitude);
        total += magnitude;
        squares = multiply_add(magnitude, magnitude, squares);
    }
    store(floor, xsimd::min(least, total * (most_of_mean / taps)));
    store(energy, xsimd::select(total == Floats(0.0F), total,
                                squares * (filter_scale * filter_scale / taps)));
}

/// `tap(address)` gives the row's combination of one kernel column's weights. The nine taps may
/// share a cache set, so a line is used up before the next is touched.
template <int vectors, class Tap>
TANDEM_INLINE void spread_weights(const WinogradWeights& job, Tap tap) {
    constexpr int64_t step = int64_t{vectors} * lanes;
    const int64_t plane = job.plane_stride;
    for (int64_t at = 0; at < job.count; at += step) {
        Floats g[3][vectors];
        TANDEM_FOR (k, 3) {
            TANDEM_FOR (v, vectors) {
                g[k][v] = tap(job.weights + at + k * job.tap_stride + v * lanes);
            }
        }
        TANDEM_FOR (v, vectors) {
            spread_taps(g[0][v], g[1][v], g[2][v], [&](int point, Floats value) {
                store(job.planes + point * plane + at + v * lanes, value);
            });
        }
    }
}

template <class Tap>
TANDEM_INLINE void spread_weights(const WinogradWeights& job, Tap tap) {
    job.count % (2 * lanes) == 0 ? spread_weights<2>(job, tap) : spread_weights<1>(job, tap);
}

TANDEM_INLINE void transform_run(const WinogradWeights& job) {
    const int64_t down = 3 * job.tap_stride;
    if (job.row == side) {
        for (int64_t at = 0; at < job.count; at += lanes) {
            guard_filters(job.weights + at, job.tap_stride, job.planes + at,
                          job.planes + at + job.plane_stride);
        }
    } else if (job.row == 0 || job.row == side - 1) {
        const int64_t offset = job.row == 0 ? 0 : 2 * down;
        spread_weights(job, [=](const float* g) { return load(g + offset); });
    } else {
        const Floats point(inner_points[job.row]);
        spread_weights(job, [=](const float* g) { return at_point(g, down, point); });
    }
}

/// Some input channels' taps, and then their two guard values, which fill half of an L1 cache.
struct FilterBlock {
    static constexpr int most_channels = 32;
    static constexpr int step = (taps + 2) * lanes;

    alignas(64) float values[most_channels * step];
    int64_t first;  ///< Among the job's channels.
    int64_t channels;
};

/// With six planes, as many as leave registers for the transform.
constexpr int tiles_at_once = sizeof(Floats) == 64 ? 4 : 2;

/// Adds a block's products for some tiles, in `planes` planes from one on. `transform(filter, use)`
/// gives each its weights.
template <int planes, int tiles, class Transform>
TANDEM_INLINE void multiply_planes(const WinogradProducts& job, const FilterBlock& block,
                                   int64_t plane, int64_t tile, Transform transform) {
    float* const products = job.products + plane * job.product_plane + tile * job.product_stride;
    const bool accumulates = job.accumulates || block.first > 0;
    Floats acc[planes][tiles];
    for_each_row<planes>(products, job.product_plane, [&](int p, const float* sums) {
        TANDEM_FOR (t, tiles) {
            acc[p][t] = accumulates ? load(sums + t * job.product_stride) : Floats(0.0F);
        }
    });
    const float* inputs =
        job.inputs + plane * winograd_small_plane + tile * winograd_pass_channels + block.first;
    const float* const end = inputs + block.channels;
#pragma GCC unroll 1
    for (const float* filter = block.values; inputs != end; filter += FilterBlock::step) {
        transform(filter, [&](int p, Floats weights) {
            TANDEM_FOR (t, tiles) {
                const Floats x(inputs[p * winograd_small_plane + t * winograd_pass_channels]);
                accumulate(acc[p][t], x, weights);
            }
        });
        advance(inputs, 1);
    }
    for_each_row<planes>(products, job.product_plane, [&](int p, float* sums) {
        TANDEM_FOR (t, tiles) {
            store(sums + t * job.product_stride, acc[p][t]);
        }
    });
}

template <int tiles>
__attribute__((flatten, noinline)) void multiply_tiles(const WinogradProducts& job,
                                                       const FilterBlock& block, int64_t tile) {
    if constexpr (tiles > 1) {
        if (job.tiles - tile < tiles) {
            return multiply_tiles<tiles - 1>(job, block, tile);
        }
    }
    for (const int64_t row : {0, side - 1}) {
        const int64_t offset = row == 0 ? 0 : 6 * lanes;
        multiply_planes<side, tiles>(job, block, row * side, tile, [&](const float* g, auto use) {
            g += offset;
            spread_taps(load(g), load(g + lanes), load(g + 2 * lanes), use);
        });
    }
    const float* ahead = job.prefetch + block.first * lanes;
#pragma GCC unroll 1
    for (int64_t row = 1; row < side - 1; ++row) {
        const Floats point(inner_points[row]);
        const float* fetched = ahead + 2 * (row - 1) * job.tap_stride;
        multiply_planes<side, tiles>(job, block, row * side, tile, [&](const float* g, auto use) {
            __builtin_prefetch(fetched, 0, 2);
            __builtin_prefetch(fetched + job.tap_stride, 0, 2);
            fetched += lanes;
            spread_taps(at_point(g, 3 * lanes, point), at_point(g + lanes, 3 * lanes, point),
                        at_point(g + 2 * lanes, 3 * lanes, point), use);
        });
    }
    ahead += (taps - 1) * job.tap_stride;
    multiply_planes<2, tiles>(job, block, winograd_floor_plane, tile,
                              [&](const float* g, auto use) {
                                  __builtin_prefetch(ahead, 0, 2);
                                  ahead += lanes;
                                  use(0, load(g + taps * lanes));
                                  use(1, load(g + (taps + 1) * lanes));
                              });
}

}  // namespace

__attribute__((flatten)) void winograd_weights(const WinogradWeights& weights) {
    WinogradWeights job = weights;
    for (int64_t run = 0; run < job.runs; ++run) {
        // The processor's own prefetcher loses its way among so many short runs.
        for (int tap = 0; job.runs > 1 && job.row == side && tap < 9; ++tap) {
            for (int64_t at = 0; at < job.count; at += 16) {
                __builtin_prefetch(
                    job.weights + job.runs * job.run_stride + tap * job.tap_stride + at, 0, 2);
            }
        }
        transform_run(job);
        job.weights += job.run_stride;
        job.planes += job.count;
    }
}

__attribute__((flatten)) void winograd_products(const WinogradProducts& products) {
    const WinogradProducts job = products;
    FilterBlock block;
    for (block.first = 0; block.first < job.channels; block.first += FilterBlock::most_channels) {
        block.channels = smaller(job.channels - block.first, FilterBlock::most_channels);
        for (int64_t channel = 0; channel < block.channels; ++channel) {
            const float* from = job.weights + (block.first + channel) * job.channel_stride;
            float* to = block.values + channel * FilterBlock::step;
            TANDEM_FOR (tap, taps) {
                store(to + tap * lanes, load(from + tap * job.tap_stride));
            }
            guard_filters(to, lanes, to + taps * lanes, to + (taps + 1) * lanes);
        }
        for (int64_t tile = 0; tile < job.tiles; tile += tiles_at_once) {
            multiply_tiles<tiles_at_once>(job, block, tile);
        }
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
