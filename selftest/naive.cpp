#include "naive.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tandem::test::naive {
namespace {

Index extents_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// The nearest value with `digits` significant bits, ties to even.
Real round_to_float(Real value, int digits, int least_exponent, Real largest) {
    if (!std::isfinite(value) || value == 0) {
        return value;
    }
    const int last_place = std::max(std::ilogb(value), least_exponent) - digits + 1;
    const Real rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
    return std::abs(rounded) > largest ? value * inf : rounded;
}

template <class Options>
Shape slid_shape(const Shape& x, int64_t channels, const Index& kernel, const Options& options,
                 bool ceil_mode) {
    Shape shape{x[0], channels};
    for (size_t i = 0; i < kernel.size(); ++i) {
        const int64_t start_and_input = options.pads[i] + x[2 + static_cast<int>(i)];
        const int64_t padded = start_and_input + options.pads[kernel.size() + i];
        const int64_t span = (kernel[i] - 1) * options.dilations[i] + 1;
        int64_t count = 0;
        for (int64_t at = 0;
             ceil_mode ? at < start_and_input && at - options.strides[i] + span < padded
                       : at + span <= padded;
             at += options.strides[i]) {
            ++count;
        }
        shape.push_back(count);
    }
    return shape;
}

/// Where a tap of an output reads: 0 in the image, 1 in the padding, or 2 beyond that.
template <class Options>
int locate(Index& at, const Shape& x, const Index& output, const Index& tap,
           const Options& options) {
    int zone = 0;
    for (size_t i = 0; i < tap.size(); ++i) {
        const int64_t extent = x[2 + static_cast<int>(i)];
        at[2 + i] =
            output[2 + i] * options.strides[i] - options.pads[i] + tap[i] * options.dilations[i];
        if (at[2 + i] < 0 || at[2 + i] >= extent) {
            zone = std::max(zone, at[2 + i] >= extent + options.pads[tap.size() + i] ? 2 : 1);
        }
    }
    return zone;
}

/// An array's values from an index on, `stride` apart.
struct ValueRun {
    const Array& array;
    const Index& first;
    int64_t stride;
};

Real dot(const ValueRun& a, const ValueRun& b, int64_t count) {
    const int64_t a_first = a.array.place_of(a.first);
    const int64_t b_first = b.array.place_of(b.first);
    Real total = 0;
    for (int64_t i = 0; i < count; ++i) {
        total +=
            a.array.values.at(a_first + i * a.stride) * b.array.values.at(b_first + i * b.stride);
    }
    return total;
}

}  // namespace

Real greatest(Real a, Real b) { return std::isnan(a) || std::isnan(b) ? nan : std::max(a, b); }
Real least(Real a, Real b) { return -greatest(-a, -b); }

Shape broadcast_shape(const Shape& a, const Shape& b) {
    Shape shape = a.rank() > b.rank() ? a : b;
    for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
        shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
    }
    return shape;
}

Array map(const Array& x, const std::function<Real(Real)>& formula) {
    return generate(x.shape, x.dtype, [&](const Index& i) { return formula(x.at(i)); });
}

Array zip(const Array& a, const Array& b, const std::function<Real(Real, Real)>& formula) {
    return generate(broadcast_shape(a.shape, b.shape), a.dtype,
                    [&](const Index& i) { return formula(a.at(i), b.at(i)); });
}

Real wrap(__int128 value, DType dtype) {
    const auto first = static_cast<__int128>(lowest(dtype));
    const auto last = static_cast<__int128>(highest(dtype));
    return static_cast<Real>(((value - first) & (last - first)) + first);
}

Real convert(Real value, DType from, DType to) {
    switch (to) {
    case DType::f32:
        return static_cast<float>(value);
    case DType::f64:
        return static_cast<double>(value);
    case DType::f16:
        return round_to_float(value, 11, -14, 65504);
    case DType::bf16:
        return round_to_float(value, 8, -126, 0x1.fep127L);
    case DType::boolean:
        return value != 0 ? 1 : 0;
    default:
        if (from <= DType::f64) {
            return std::isnan(value) ? 0 : std::clamp(std::trunc(value), lowest(to), highest(to));
        }
        return wrap(static_cast<__int128>(value), to);
    }
}

Array matmul(const Array& a, const Array& b) {
    Shape rows = a.shape;
    Shape columns = b.shape;
    rows[-1] = 1;
    columns[-2] = 1;
    return generate(broadcast_shape(rows, columns), a.dtype, [&](const Index& output) {
        Index in_a = output;
        Index in_b = output;
        in_a.back() = 0;
        in_b[output.size() - 2] = 0;
        return dot({a, in_a, 1}, {b, in_b, b.shape[-1]}, a.shape[-1]);
    });
}

Array conv(const Array& x, const Array& weights, const Array& bias, const ConvOptions& options) {
    const Index kernel(weights.shape.begin() + 2, weights.shape.end());
    const int64_t taps = Shape(kernel).count();
    const int64_t plane = Shape(Index(x.shape.begin() + 2, x.shape.end())).count();
    return generate(slid_shape(x.shape, weights.shape[0], kernel, options, false), x.dtype,
                    [&](const Index& output) {
                        const int64_t group = output[1] / (weights.shape[0] / options.groups);
                        Index in_x = output;
                        Index in_weights = output;
                        in_weights[0] = output[1];
                        in_weights[1] = 0;
                        in_x[1] = group * weights.shape[1];
                        Real total = bias.values[output[1]];
                        for_each_index(kernel, [&](const Index& tap) {
                            std::copy(tap.begin(), tap.end(), in_weights.begin() + 2);
                            const int64_t channels =
                                locate(in_x, x.shape, output, tap, options) == 0 ? weights.shape[1]
                                                                                 : 0;
                            total += dot({x, in_x, plane}, {weights, in_weights, taps}, channels);
                        });
                        return total;
                    });
}

Array pool(const Array& x, const PoolOptions& options, bool average) {
    const Shape shape = slid_shape(x.shape, x.shape[1], options.kernel, options, options.ceil_mode);
    return generate(shape, x.dtype, [&](const Index& output) {
        Index in_x = output;
        Real total = 0;
        Real count = 0;
        Real top = lowest(x.dtype);
        for_each_index(options.kernel, [&](const Index& tap) {
            const int zone = locate(in_x, x.shape, output, tap, options);
            count += zone <= (options.count_include_pad ? 1 : 0) ? 1 : 0;
            if (zone == 0) {
                total += x.at(in_x);
                top = greatest(top, x.at(in_x));
            }
        });
        return average ? total / count : top;
    });
}

Array reduce(const Array& x, const Axes& axes,
             const std::function<Real(const std::vector<Real>&)>& summary) {
    Shape kept = x.shape;
    Index reduced(x.shape.rank(), 1);
    for (const int64_t axis : axes) {
        reduced[axis] = std::exchange(kept[static_cast<int>(axis)], 1);
    }
    return generate(kept, x.dtype, [&](const Index& output) {
        std::vector<Real> terms;
        Index at = output;
        for_each_index(reduced, [&](const Index& offset) {
            std::transform(output.begin(), output.end(), offset.begin(), at.begin(), std::plus());
            terms.push_back(x.at(at));
        });
        return summary(terms);
    });
}

Array softmax(const Array& x, int axis, bool log) {
    const Array normaliser = reduce(x, {axis}, [](const std::vector<Real>& terms) {
        Real total = 0;
        for (const Real term : terms) {
            total += std::exp(term);  // Extended precision reaches past e^11000.
        }
        return std::log(total);
    });
    return zip(x, normaliser, [log](Real value, Real shift) {
        return log ? value - shift : std::exp(value - shift);
    });
}

Array transpose(const Array& x, const Axes& axes) {
    Shape shape;
    for (const int64_t axis : axes) {
        shape.push_back(x.shape[static_cast<int>(axis)]);
    }
    Index at(axes.size());
    return generate(shape, x.dtype, [&](const Index& output) {
        for (size_t i = 0; i < axes.size(); ++i) {
            at[axes[i]] = output[i];
        }
        return x.at(at);
    });
}

Array concat(const std::vector<Array>& parts, int axis) {
    Shape shape = parts[0].shape;
    shape[axis] = 0;
    for (const Array& part : parts) {
        shape[axis] += part.shape[axis];
    }
    return generate(shape, parts[0].dtype, [&](Index at) {
        const Array* part = parts.data();
        for (; at[axis] >= part->shape[axis]; ++part) {
            at[axis] -= part->shape[axis];
        }
        return part->at(at);
    });
}

Array pad(const Array& x, const Index& pads, PadMode mode, Real value) {
    const Index extents = extents_of(x.shape);
    Shape shape;
    for (size_t i = 0; i < extents.size(); ++i) {
        shape.push_back(pads[i] + extents[i] + pads[extents.size() + i]);
    }
    return generate(shape, x.dtype, [&](Index at) {
        for (size_t i = 0; i < at.size(); ++i) {
            const int64_t last = extents[i] - 1;
            for (at[i] -= pads[i]; at[i] < 0 || at[i] > last;) {
                if (mode == PadMode::constant) {
                    return value;
                }
                const int64_t edge = at[i] < 0 ? 0 : last;
                const int64_t wrapped = at[i] + (at[i] < 0 ? extents[i] : -extents[i]);
                at[i] = mode == PadMode::wrap                ? wrapped
                        : mode == PadMode::edge || last == 0 ? edge
                                                             : 2 * edge - at[i];
            }
        }
        return x.at(at);
    });
}

Array strided(const Array& x, const Index& starts, const Index& steps, const Shape& shape) {
    return generate(shape, x.dtype, [&](Index at) {
        for (size_t i = 0; i < at.size(); ++i) {
            at[i] = starts[i] + at[i] * steps[i];
        }
        return x.at(at);
    });
}

}  // namespace tandem::test::naive
