#include "image/tables.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace tandem::imaging {
namespace {

/// The taps of one axis, by OpenCV's rules or for antialiasing by Pillow's.
class Sampler {
public:
    Sampler(int64_t from, int64_t to, Sampling sampling, bool shrinks)
        : from_(from),
          growth_(static_cast<double>(to) / static_cast<double>(from)),
          step_(1 / growth_),
          sampling_(from == to ? Sampling::nearest : sampling),
          averages_(sampling_ == Sampling::area && shrinks),
          cubic_(sampling_ == Sampling::cubic || sampling_ == Sampling::antialiased_cubic),
          stretch_(sampling_ >= Sampling::antialiased_linear ? std::max(step_, 1.0) : 1),
          count_(sampling_ == Sampling::nearest ? 1
                 : averages_ ? (from % to == 0 ? from / to : from / to + 2)
                             : static_cast<int64_t>(std::ceil((cubic_ ? 4 : 2) * stretch_))) {}

    AxisTaps taps(int64_t first, int64_t end) const {
        AxisTaps result;
        result.count = std::min(count_, from_);
        result.firsts.reserve(end - first);
        result.weights.reserve((end - first) * result.count);
        std::vector<double> sums(result.count);
        for (int64_t output = first; output < end; ++output) {
            const auto [start, centre] = window_of(static_cast<double>(output));
            const int64_t least = std::clamp<int64_t>(start, 0, from_ - result.count);
            std::ranges::fill(sums, 0);
            double total = 0;
            for (int64_t input = start; input < start + count_; ++input) {
                const int64_t edge = std::clamp<int64_t>(input, 0, from_ - 1);
                const bool dropped = edge != input && sampling_ >= Sampling::antialiased_linear;
                const double weight = dropped ? 0 : weight_at(static_cast<double>(input) - centre);
                sums[edge - least] += weight;
                total += weight;
            }
            result.firsts.push_back(static_cast<std::int32_t>(least));
            for (const double sum : sums) {
                result.weights.push_back(static_cast<float>(sum / total));
            }
        }
        return result;
    }

private:
    /// The first input of an output's window, and the position that weights are measured from.
    std::pair<int64_t, double> window_of(double output) const {
        const auto floor = [](double x) {
            return static_cast<int64_t>(x + 4096.0 * 4096) - 4096 * 4096;
        };
        const double left = output * step_;
        if (sampling_ == Sampling::nearest) {
            return {static_cast<int64_t>(left), 0};
        }
        if (averages_) {
            return {static_cast<int64_t>(left + 1e-7), left};
        }
        if (sampling_ == Sampling::area) {
            const auto first = static_cast<int64_t>(left);
            const double share =
                std::max(output + 1 - static_cast<double>(first + 1) * growth_, 0.0);
            return {first, static_cast<double>(first) + (share - std::floor(share))};
        }
        const double centre = left + step_ / 2 - 0.5;
        return {floor(centre - (cubic_ ? 2 : 1) * stretch_) + 1, centre};
    }

    double weight_at(double distance) const {
        if (averages_) {
            return std::max(std::min(distance + 1, step_) - std::max(distance, 0.0), 0.0);
        }
        return sampling_ == Sampling::nearest ? 1
               : cubic_
                   ? keys_cubic(distance / stretch_, sampling_ == Sampling::cubic ? -0.75 : -0.5)
                   : triangle(distance / stretch_);
    }

    int64_t from_;
    double growth_;
    double step_;
    Sampling sampling_;
    bool averages_;
    bool cubic_;
    double stretch_;
    int64_t count_;
};

/// Shrinking by an odd whole number lands on pixels, and the tap after each weighs nothing.
void drop_idle_taps(AxisTaps& taps) {
    std::vector<float> kept;
    for (size_t at = 0; at < taps.weights.size(); at += 2) {
        if (taps.count != 2 || std::abs(taps.weights[at + 1]) > 1e-9F) {
            return;
        }
        kept.push_back(taps.weights[at]);
    }
    taps.count = 1;
    taps.weights = std::move(kept);
}

AxisTaps taps_along(const Resize& op, int64_t Extent::* axis) {
    const bool shrinks =
        op.resized.height <= op.picture.height && op.resized.width <= op.picture.width;
    const int64_t origin = op.origin.*axis;
    AxisTaps taps = Sampler(op.picture.*axis, op.resized.*axis, op.sampling, shrinks)
                        .taps(std::max<int64_t>(origin, 0),
                              std::min(origin + op.output.*axis, op.resized.*axis));
    drop_idle_taps(taps);
    taps.begin = std::max<int64_t>(-origin, 0);
    return taps;
}

/// On a CPU, a tap along a row takes about a cycle for a pixel, and one down a column a sixth of
/// that for each channel.
bool is_cheaper_down_first(const AxisTaps& down, const AxisTaps& across, int64_t channels) {
    const int64_t along = 6 * across.outputs() * across.count;
    const int64_t column = down.outputs() * down.count * channels;
    return column * across.inputs() + down.outputs() * along <
           column * across.outputs() +
               std::min(down.inputs(), down.outputs() * down.count) * along * 5 / 4;
}

bool is_average(const std::vector<float>& weights) {
    return std::ranges::min(weights) >= 0 &&
           std::ranges::equal(weights, weights | std::views::reverse) &&
           std::abs(std::accumulate(weights.begin(), weights.end(), 0.0) - 1) < 1e-5;
}

/// Symmetric weights in 256ths, as OpenCV rounds them: each makes up for the errors outside it.
std::vector<std::uint16_t> in_256ths(const std::vector<float>& weights) {
    std::vector<std::uint16_t> whole(weights.size());
    double exact = 0;
    long given = 0;
    for (size_t i = 0; i < weights.size() / 2; ++i) {
        exact += 256.0 * weights[i];
        whole[i] = whole[weights.size() - 1 - i] =
            static_cast<std::uint16_t>(std::lrint(exact) - given);
        given += whole[i];
    }
    whole[weights.size() / 2] = static_cast<std::uint16_t>(256 - 2 * given);
    return whole;
}

}  // namespace

double triangle(double x) { return std::max(1 - std::abs(x), 0.0); }

double keys_cubic(double x, double a) {
    x = std::abs(x);
    return x < 1   ? ((a + 2) * x - (a + 3)) * x * x + 1
           : x < 2 ? (((x - 5) * x + 8) * x - 4) * a
                   : 0;
}

int64_t inside(int64_t place, int64_t length, BorderMode mode) {
    if (place >= 0 && place < length) {
        return place;
    }
    if (mode != BorderMode::reflect_101 || length == 1) {
        return mode == BorderMode::constant ? -1 : std::clamp<int64_t>(place, 0, length - 1);
    }
    const int64_t period = 2 * (length - 1);
    const int64_t phase = std::abs(place) % period;
    return std::min(phase, period - phase);
}

ResizeTables::ResizeTables(const Resize& op, DType dtype)
    : down(taps_along(op, &Extent::height)),
      across(taps_along(op, &Extent::width)),
      clamps_between(op.sampling == Sampling::antialiased_cubic && dtype == DType::u8) {
    // An overshoot depends on the order, so that is Pillow's.
    const int64_t rows_lost = op.picture.height - op.resized.height;
    down_first = clamps_between
                     ? rows_lost > std::max<int64_t>(2 * (op.picture.width - op.resized.width), 0)
                     : is_cheaper_down_first(down, across, channels_of(op.color.to));
    // So that ties round up, as they do in OpenCV's and Pillow's fixed point.
    for (float& weight : across.weights) {
        weight *= dtype == DType::u8 ? 1 + 0x1p-20F : 1;
    }
}

std::optional<FixedWeights> fixed_weights(const Separable& op, DType dtype) {
    if (dtype != DType::u8 || op.to_i16 || !is_average(op.down) || !is_average(op.across)) {
        return std::nullopt;
    }
    const auto [height, width] = op.window();
    const auto is_flat = [](const auto& weights) {
        return std::ranges::min(weights) == std::ranges::max(weights);
    };
    const auto stored = [](int64_t weight) {
        return static_cast<std::uint16_t>(std::min<int64_t>(weight, 65535));
    };
    FixedWeights fixed{in_256ths(op.down), in_256ths(op.across), 0};
    if (is_flat(op.down) && is_flat(op.across)) {
        if (std::max(height, width) > 127) {
            return std::nullopt;
        }
        // Equal weights must stay equal, and those across make up for what those down leave out.
        const int64_t each = ceil_div(256, height) - (height * ceil_div(256, height) > 257 ? 1 : 0);
        const int64_t total = each * height * width;
        if (total < 256) {
            return std::nullopt;
        }
        fixed.down.assign(height, stored(each));
        fixed.across.assign(width, stored(((1 << 24) + total / 2) / total));
    } else {
        std::ranges::transform(fixed.across, fixed.across.begin(),
                               [&](int64_t weight) { return stored(weight << 8); });
    }
    // Each term loses half a unit on average.
    const int64_t terms = width - std::ranges::count(fixed.across, 0);
    fixed.bias = stored(128 + std::min<int64_t>(terms / 2, 127));
    return fixed;
}

std::vector<float> bin_edges(const Histogram& op) {
    std::vector<float> edges;
    const double range = double{op.high} - op.low;
    for (int64_t bin = 0; bin <= op.bins; ++bin) {
        const double exact =
            op.low + range * static_cast<double>(bin) / static_cast<double>(op.bins);
        const auto near = static_cast<float>(exact);
        // OpenCV's rounding may leave a value that is just on an edge in the bin below.
        const double factor = static_cast<double>(op.bins) / range;
        const bool below =
            bin > 0 && bin < op.bins && near * factor - op.low * factor < static_cast<double>(bin);
        edges.push_back(near < exact || below ? std::nextafter(near, op.high) : near);
    }
    return edges;
}

}  // namespace tandem::imaging
