// The transforms of a Winograd convolution's inputs and outputs.
#include "isa/winograd.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

using namespace winograd;

constexpr int tile_side = winograd_outputs;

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
    TANDEM_INLINE Corner(const SlidingWindow& conv, int64_t tile) {
        const int64_t across = (conv.x.output + tile_side - 1) / tile_side;
        const int64_t down = (conv.y.output + tile_side - 1) / tile_side;
        x = tile % across * tile_side;
        y = tile / across % down * tile_side;
        image = tile / across / down;
    }

    TANDEM_INLINE void advance(const SlidingWindow& conv) {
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

/// The sums of six magnitudes in each of four windows.
TANDEM_INLINE void sum_windows(const Floats (&x)[side], Floats (&sums)[tile_side]) {
    const Floats early = x[1] + x[2];
    const Floats late = x[3] + x[4];
    sums[0] = x[0] + early;
    sums[1] = early + x[3];
    sums[2] = x[2] + late;
    sums[3] = late + x[5];
}

/// A tile's inputs, as the guard's planes have them.
class InputGuard {
public:
    TANDEM_INLINE void add_row(int y, const Floats (&row)[side]) {
        Floats magnitudes[side];
        Floats squares(0.0F);
        TANDEM_FOR (x, side) {
            magnitudes[x] = xsimd::abs(row[x]);
            squares = multiply_add(row[x], row[x], squares);
        }
        energy_ += squares;
        sum_windows(magnitudes, rows_[y]);
    }

    /// Only the windows of the first `height` x `width` outputs count.
    TANDEM_INLINE void store_to(float* floor, float* energy, int64_t height, int64_t width) const {
        Floats least[tile_side] = {infinity, infinity, infinity, infinity};
        Floats total(0.0F);
        TANDEM_FOR (x, tile_side) {
            Floats windows[tile_side];
            sum_windows(
                {rows_[0][x], rows_[1][x], rows_[2][x], rows_[3][x], rows_[4][x], rows_[5][x]},
                windows);
            total = x % 3 == 0 ? total + (windows[0] + windows[3]) : total;
            if (x < width) {
                TANDEM_FOR (y, tile_side) {
                    least[y] = xsimd::min(least[y], windows[y]);
                }
            }
        }
        TANDEM_FOR (y, tile_side) {
            least[0] = y < height ? xsimd::min(least[0], least[y]) : least[0];
        }
        store(floor, least[0]);
        store(energy, xsimd::select(total == Floats(0.0F), total,
                                    energy_ + winograd_guard::least_input_energy));
    }

private:
    Floats rows_[side][tile_side];
    Floats energy_ = Floats(0.0F);
};

/// `reach` includes the root of the channels, and the filters' scale.
TANDEM_INLINE bool passes_guard(Floats floor, Floats energy, Floats bias, float reach) {
    const Floats terms =
        xsimd::select(floor > Floats(0.0F),
                      multiply_add(xsimd::abs(bias), winograd_guard::share_of_bias, floor), floor);
    const Floats allowed = terms * reach;
    return xsimd::all(energy <= allowed * allowed && energy < Floats(infinity));
}

}  // namespace

__attribute__((flatten)) void winograd_input(const WinogradTiles& tiles, const float* images) {
    const WinogradTiles job = tiles;
    const SlidingWindow conv = *job.geometry;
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
            InputGuard guard;
            TANDEM_FOR (y, side) {
                const float* from = patch + y * conv.x.input * pitch + job.first_channel + channel;
                TANDEM_FOR (x, side) {
                    d[y][x] =
                        (inside >> (y * side + x) & 1) != 0 ? columns.read(from, 0) : Floats(0.0F);
                    advance(from, pitch);
                }
                guard.add_row(y, d[y]);
                spread_inputs(d[y]);
            }
            float* const own = job.planes + tile * job.tile_stride + channel;
            guard.store_to(own + winograd_floor_plane * job.plane_stride,
                           own + winograd_energy_plane * job.plane_stride, conv.y.output - corner.y,
                           conv.x.output - corner.x);
            TANDEM_FOR (x, side) {
                Floats column[] = {d[0][x], d[1][x], d[2][x], d[3][x], d[4][x], d[5][x]};
                spread_inputs(column);
                float* to = own + x * job.plane_stride;
                TANDEM_FOR (y, side) {
                    store(to, column[y]);
                    advance(to, side * job.plane_stride);
                }
            }
        });
    }
}

__attribute__((flatten)) void winograd_output(const WinogradTiles& tiles, const TileEpilogue& steps,
                                              float* images, std::uint8_t* rejected) {
    const WinogradTiles job = tiles;
    const TileEpilogue epilogue = steps;
    const SlidingWindow conv = *job.geometry;
    const int64_t pitch = conv.output_channels;
    const float reach = winograd_guard::reach * winograd_guard::filter_scale *
                        __builtin_sqrtf(static_cast<float>(conv.input_channels));
    Corner corner(conv, job.first_tile);
    for (int64_t tile = 0; tile < job.tiles; ++tile, corner.advance(conv)) {
        const int64_t first =
            ((corner.image * conv.y.output + corner.y) * conv.x.output + corner.x) * pitch;
        rejected[tile] = 0;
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
            const Floats bias =
                epilogue.bias ? columns.read(epilogue.bias + column, 0) : Floats(0.0F);
            if (!passes_guard(columns.read(from, 0), columns.read(from + job.plane_stride, 0), bias,
                              reach)) {
                rejected[tile] |= 1 << channel / lanes;
            }
            TANDEM_FOR (x, tile_side) {
                Floats sums[] = {m[0][x], m[1][x], m[2][x], m[3][x], m[4][x], m[5][x]};
                gather_outputs(sums);
                TANDEM_FOR (y, tile_side) {
                    if (corner.x + x < conv.x.output && corner.y + y < conv.y.output) {
                        const int64_t at = first + (y * conv.x.output + x) * pitch + column;
                        Floats value = sums[y] + bias;
                        value = epilogue.residual ? value + columns.read(epilogue.residual + at, 0)
                                                  : value;
                        columns.write(images + at, 0,
                                      formula::clip(value, {epilogue.lowest, epilogue.highest}));
                    }
                }
            }
        });
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
