// The transforms of Winograd's F(4x4, 3x3), at the points 0, a, -a, b, -b and infinity. These a and
// b lose about a third as much to rounding as 1 and 2 do.
#include "isa/entries.h"
#include "isa/finish.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr int side = winograd_points;
constexpr int tile_side = winograd_outputs;
constexpr float a = 0.625F;
constexpr float b = 1.5F;
constexpr float a2 = a * a;
constexpr float b2 = b * b;

/// Six inputs, in place.
TANDEM_INLINE void spread_inputs(Floats (&d)[side]) {
    const Floats x[] = {d[0], d[1], d[2], d[3], d[4], d[5]};
    const auto ends = [&](int i) __attribute__((always_inline)) {
        return multiply_add(x[i], a2 * b2, multiply_add(x[i + 2], -(a2 + b2), x[i + 4]));
    };
    const auto pair = [&](int place, float point, float other) __attribute__((always_inline)) {
        const Floats even = multiply_add(x[2], -other, x[4]);
        const Floats odd = multiply_add(x[1], -other, x[3]);
        d[place] = multiply_add(odd, point, even);
        d[place + 1] = multiply_add(odd, -point, even);
    };
    d[0] = ends(0);
    pair(1, a, b2);
    pair(3, b, a2);
    d[5] = ends(1);
}

/// Six products into four outputs, in place. The interpolation's divisors are all applied here.
TANDEM_INLINE void gather_outputs(Floats (&m)[side]) {
    constexpr float at_a = 1 / (2.0 * a2 * (a2 - b2));
    constexpr float at_b = 1 / (2.0 * b2 * (b2 - a2));
    const Floats even_a = (m[1] + m[2]) * at_a;
    const Floats odd_a = (m[1] - m[2]) * (at_a * a);
    const Floats even_b = (m[3] + m[4]) * at_b;
    const Floats odd_b = (m[3] - m[4]) * (at_b * b);
    m[0] = multiply_add(m[0], 1 / (a2 * b2), even_a + even_b);
    m[1] = odd_a + odd_b;
    m[2] = multiply_add(even_a, a2, even_b * b2);
    m[3] = multiply_add(odd_a, a2, multiply_add(odd_b, b2, m[5]));
}

/// Where a tile's first output is.
struct Corner {
    TANDEM_INLINE Corner(const Sliding& conv, int64_t tile) {
        const int64_t across = (conv.x.output + tile_side - 1) / tile_side;
        const int64_t down = (conv.y.output + tile_side - 1) / tile_side;
        x = tile % across * tile_side;
        y = tile / across % down * tile_side;
        image = tile / across / down;
    }

    TANDEM_INLINE void advance(const Sliding& conv) {
        x += tile_side;
        if (x >= conv.x.output) {
            x = 0;
            y += tile_side;
            if (y >= conv.y.output) {
                y = 0;
                ++image;
            }
        }
    }

    int64_t image;
    int64_t y;
    int64_t x;
};

/// Calls `visit(first channel, columns)` for each vector.
template <class Visit>
TANDEM_INLINE void for_each_channel_vector(int64_t channels, Visit visit) {
    int64_t channel = 0;
    for (; channel + lanes <= channels; channel += lanes) {
        visit(channel, Columns<1, false>{});
    }
    if (channel < channels) {
        visit(channel, Columns<1, true>{channels - channel});
    }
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
            const Floats even_a = multiply_add(g[2][v], a2, g[0][v]);
            const Floats even_b = multiply_add(g[2][v], b2, g[0][v]);
            float* to = job.planes + at + v * lanes;
            store(to, g[0][v]);
            store(to + plane, multiply_add(g[1][v], a, even_a));
            store(to + 2 * plane, multiply_add(g[1][v], -a, even_a));
            store(to + 3 * plane, multiply_add(g[1][v], b, even_b));
            store(to + 4 * plane, multiply_add(g[1][v], -b, even_b));
            store(to + 5 * plane, g[2][v]);
        }
    }
}

template <class Tap>
TANDEM_INLINE void spread_weights(const WinogradWeights& job, Tap tap) {
    job.count % (2 * lanes) == 0 ? spread_weights<2>(job, tap) : spread_weights<1>(job, tap);
}

}  // namespace

__attribute__((flatten)) void winograd_input(const WinogradTiles& tiles, const float* images) {
    const WinogradTiles job = tiles;
    const Sliding conv = *job.geometry;
    const int64_t pitch = conv.input_channels;
    Corner corner(conv, job.first_tile);
    for (int64_t tile = 0; tile < job.tiles; ++tile, corner.advance(conv)) {
        const int64_t top = corner.y - conv.y.pad_start;
        const int64_t left = corner.x - conv.x.pad_start;
        const float* patch =
            images + ((corner.image * conv.y.input + top) * conv.x.input + left) * pitch;
        unsigned long long inside = 0;
        for_each_vector<side, side>([&](int y, int x) {
            const bool is_inside =
                top + y >= 0 && top + y < conv.y.input && left + x >= 0 && left + x < conv.x.input;
            inside |= (is_inside ? 1ULL : 0) << (y * side + x);
        });
        for_each_channel_vector(job.channels, [&](int64_t channel, auto columns) {
            Floats d[side][side];
            TANDEM_FOR (y, side) {
                const float* from = patch + y * conv.x.input * pitch + job.first_channel + channel;
                TANDEM_FOR (x, side) {
                    d[y][x] =
                        (inside >> (y * side + x) & 1) != 0 ? columns.read(from, 0) : Floats(0.0F);
                    advance(from, pitch);
                }
                spread_inputs(d[y]);
            }
            TANDEM_FOR (x, side) {
                Floats column[] = {d[0][x], d[1][x], d[2][x], d[3][x], d[4][x], d[5][x]};
                spread_inputs(column);
                float* to = job.planes + x * job.plane_stride + tile * job.tile_stride + channel;
                TANDEM_FOR (y, side) {
                    store(to, column[y]);
                    advance(to, side * job.plane_stride);
                }
            }
        });
    }
}

__attribute__((flatten)) void winograd_weights(const WinogradWeights& weights) {
    const WinogradWeights job = weights;
    const int64_t down = 3 * job.tap_stride;
    if (job.row == 0 || job.row == side - 1) {
        const int64_t offset = job.row == 0 ? 0 : 2 * down;
        return spread_weights(job, [=](const float* g) { return load(g + offset); });
    }
    constexpr float points[] = {0, a, -a, b, -b};
    const Floats point(points[job.row]);
    spread_weights(job, [=](const float* g) {
        return multiply_add(multiply_add(load(g + 2 * down), point, load(g + down)), point,
                            load(g));
    });
}

__attribute__((flatten)) bool winograd_output(const WinogradTiles& tiles, const Finish& steps,
                                              float* images) {
    const WinogradTiles job = tiles;
    const Finish finish = steps;
    const Sliding conv = *job.geometry;
    const int64_t pitch = conv.output_channels;
    Floats zero_if_finite(0.0F);
    Corner corner(conv, job.first_tile);
    for (int64_t tile = 0; tile < job.tiles; ++tile, corner.advance(conv)) {
        const int64_t first =
            ((corner.image * conv.y.output + corner.y) * conv.x.output + corner.x) * pitch;
        for_each_channel_vector(job.channels, [&](int64_t channel, auto columns) {
            Floats m[side][side];
            const float* from = job.planes + tile * job.tile_stride + channel;
            TANDEM_FOR (y, side) {
                TANDEM_FOR (x, side) {
                    m[y][x] = columns.read(from, 0);
                    advance(from, job.plane_stride);
                }
                gather_outputs(m[y]);
            }
            const int64_t column = job.first_channel + channel;
            const Floats bias = finish.bias ? columns.read(finish.bias + column, 0) : Floats(0.0F);
            TANDEM_FOR (x, tile_side) {
                Floats sums[] = {m[0][x], m[1][x], m[2][x], m[3][x], m[4][x], m[5][x]};
                gather_outputs(sums);
                const Floats total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
                zero_if_finite = multiply_add(total, 0.0F, zero_if_finite);
                TANDEM_FOR (y, tile_side) {
                    if (corner.x + x < conv.x.output && corner.y + y < conv.y.output) {
                        const int64_t at = first + (y * conv.x.output + x) * pitch + column;
                        Floats value = sums[y] + bias;
                        value =
                            finish.residual ? value + columns.read(finish.residual + at, 0) : value;
                        columns.write(images + at, 0,
                                      formula::clip(value, {finish.lowest, finish.highest}));
                    }
                }
            }
        });
    }
    return !xsimd::any(xsimd::isnan(zero_if_finite));
}

}  // namespace tandem::cpu::TANDEM_ISA
