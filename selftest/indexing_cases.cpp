#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "test_case.hpp"

namespace tandem::test {
namespace {

/// From -length to length - 1.
Array random_indices(const Shape& shape, int64_t length) {
    Array indices = naive::map(random(shape),
                               [=](Real x) { return std::floor(x * static_cast<Real>(length)); });
    indices.dtype = DType::i64;
    return indices;
}

int64_t positive(Real index, int64_t length) {
    return static_cast<int64_t>(index) + (index < 0 ? length : 0);
}

/// Values with many ties, and for floats both zeros, infinities and NaN.
Array crowded(const Shape& shape, DType dtype) {
    const Array pool = random({13}, dtype);
    const std::vector<Real> special{0, -0.0L, inf, -inf, nan};
    const Array picks = random_indices(shape, 9);
    return generate(shape, dtype, [&](const Index& i) {
        const auto pick = static_cast<size_t>(picks.at(i) + 9);
        return pick < 13             ? pool.values[pick]
               : dtype <= DType::f64 ? special[pick - 13]
                                     : pool.values[0];
    });
}

}  // namespace

TestCases taking(const Shape& shape, const Shape& indices_shape, int axis, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const Array x = random(shape, dtype);
        const Array indices = random_indices(indices_shape, shape[axis]);
        Index extents(shape.begin(), shape.end());
        extents.insert(extents.erase(extents.begin() + axis), indices_shape.begin(),
                       indices_shape.end());
        const Array slices = generate(extents, dtype, [&](Index i) {
            const auto first = i.begin() + axis;
            const Real index = indices.at({first, first + indices_shape.rank()});
            i.insert(i.erase(first, first + indices_shape.rank()), positive(index, shape[axis]));
            return x.at(i);
        });
        TestCases test_cases =
            known({x, indices}, [=](const Tensors& t) { return take(t[0], t[1], axis); }, slices);

        Shape each_shape = shape;
        each_shape[axis] = indices_shape.count();
        const Array each = random_indices(each_shape, shape[axis]);
        const Array elements = generate(each_shape, dtype, [&](Index i) {
            i[axis] = positive(each.at(i), shape[axis]);
            return x.at(i);
        });
        test_cases.push_back(known(
            {x, each}, [=](const Tensors& t) { return take_along_axis(t[0], t[1], axis); },
            elements)[0]);
        return test_cases;
    });
}

TestCases putting(const Shape& shape, const Shape& indices_shape, int axis, Accumulate how,
                  const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const Array x = random(shape, dtype);
        const Array indices = random_indices(indices_shape, shape[axis]);
        const Array values = random(indices_shape, dtype);
        Array expected = x;
        const Array places = counting(shape);
        for_each_index(indices_shape, [&](const Index& i) {
            Index target = i;
            target[axis] = positive(indices.at(i), shape[axis]);
            Real& old = expected.values[static_cast<size_t>(places.at(target))];
            const Real fresh = values.at(i);
            const Real results[] = {fresh, old + fresh, old * fresh, std::min(old, fresh),
                                    std::max(old, fresh)};
            old = naive::convert(results[static_cast<int>(how)], dtype, dtype);
        });
        return known(
            {x, indices, values},
            [=](const Tensors& t) { return put_along_axis(t[0], t[1], t[2], axis, how); },
            expected);
    });
}

TestCases sorting(const Shape& shape, int axis, int64_t keep, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        return sweep({0, 1}, [&](int64_t largest) {
            const Array x = crowded(shape, dtype);
            Shape kept = shape;
            kept[axis] = keep;
            std::map<Index, Index> orders;
            const Array expected = generate(kept, DType::i64, [&](Index i) {
                const int64_t rank = std::exchange(i[axis], 0);
                Index& order = orders[i];
                if (order.empty()) {
                    std::vector<std::pair<bool, Real>> keys;
                    for (; i[axis] < shape[axis]; ++i[axis]) {
                        keys.emplace_back(std::isnan(x.at(i)), std::isnan(x.at(i)) ? 0 : x.at(i));
                        order.push_back(i[axis]);
                    }
                    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
                        return largest != 0 ? keys[b] < keys[a] : keys[a] < keys[b];
                    });
                }
                return order[rank];
            });
            return known(
                {x},
                [=](const Tensors& t) { return top_k(t[0], keep, axis, largest != 0).indices; },
                expected);
        });
    });
}

TestCases running_sums(const Shape& shape, int axis, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const bool real = dtype <= DType::f64;
        const Array x = naive::map(random(shape, dtype),
                                   [=](Real value) { return real ? std::abs(value) : value; });
        const int64_t inner = Shape(Index(shape.begin() + axis + 1, shape.end())).count();
        Array sums = x;
        for (int64_t i = 0; i < std::ssize(x.values); ++i) {
            const Real total =
                x.values[i] + (i / inner % shape[axis] > 0 ? sums.values[i - inner] : 0);
            sums.values[i] = real ? total : naive::wrap(static_cast<__int128>(total), dtype);
        }
        return known(
            {x}, [=](const Tensors& t) { return cumsum(t[0], axis); }, sums,
            real ? summed_as(dtype) : exact);
    });
}

TestCases suppression(int64_t count, int64_t most) {
    // Corners on a grid, so that no overlap is within rounding of the threshold.
    const Array boxes = naive::map(random({1, count, 4}), [](Real x) { return std::floor(x * 8); });
    const Array scores = random({1, 2, count});
    const auto side = [&](int64_t a, int64_t b, int64_t axis) {
        const auto bounds = [&](int64_t box) {
            return std::pair<Real, Real>(
                std::minmax({boxes.at({0, box, axis}), boxes.at({0, box, axis + 2})}));
        };
        return std::max<Real>(std::min(bounds(a).second, bounds(b).second) -
                                  std::max(bounds(a).first, bounds(b).first),
                              0);
    };
    const auto shared = [&](int64_t a, int64_t b) { return side(a, b, 0) * side(a, b, 1); };

    Array expected{{}, {}, DType::i64};
    for (const int64_t kind : {0, 1}) {
        Index order(count);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater(),
                                 [&](int64_t box) { return scores.at({0, kind, box}); });
        Index kept;
        for (const int64_t box : order) {
            const auto hides = [&](int64_t better) {
                return shared(box, better) >
                       0.3001 * (shared(box, box) + shared(better, better) - shared(box, better));
            };
            if (scores.at({0, kind, box}) > -0.5 && std::ssize(kept) < most &&
                std::ranges::none_of(kept, hides)) {
                kept.push_back(box);
                expected.values.insert(expected.values.end(),
                                       {0, static_cast<Real>(kind), static_cast<Real>(box)});
            }
        }
    }
    expected.shape = {std::ssize(expected.values) / 3, 3};
    return {
        {{boxes, scores},
         [=](const Tensors& t) { return non_max_suppression(t[0], t[1], {0.3001F, -0.5F, most}); },
         expected}};
}

TestCases extremes(const Shape& shape, int axis, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        return sweep({0, 1, 2, 3}, [&](int64_t form) {
            const bool greatest = form % 2 == 0;
            const Array x = form < 2 ? crowded(shape, dtype) : random(shape, dtype);
            Array expected = naive::reduce(x, {axis}, [&](const std::vector<Real>& line) {
                const auto found = std::ranges::find_if(line, [](Real v) { return std::isnan(v); });
                return static_cast<Real>((found != line.end() ? found
                                          : greatest          ? std::ranges::max_element(line)
                                                              : std::ranges::min_element(line)) -
                                         line.begin());
            });
            expected.dtype = DType::i64;
            return known(
                {x},
                [=](const Tensors& t) { return (greatest ? argmax : argmin)(t[0], axis, true); },
                expected);
        });
    });
}

TestCases region_pooling(int64_t samples, RoiMode mode, DType dtype) {
    const Array x = random({2, 5, 9, 11}, dtype);
    const Array boxes{
        {5, 4},
        {1.25, 2.5, 3.25, 4, 0, 0, 11, 9, -3.3, 4.1, 6.2, 13.7, 20, 20, 24, 23, -61.5, -30, 70, 41},
        dtype};
    const Array images{{5}, {1, 0, 1, 0, 1}, DType::i64};
    const Array expected = generate({5, 5, 2, 4}, dtype, [&](const Index& i) {
        // The points of the bin along y, or along x.
        const auto points = [&](int64_t corner, Real bins, int64_t bin) {
            const Real start = boxes.at({i[0], corner}) - 0.5L;
            const Real size = (boxes.at({i[0], corner + 2}) - 0.5L - start) / bins;
            std::vector<Real> all(samples > 0 ? samples : static_cast<size_t>(std::ceil(size)));
            for (size_t s = 0; s < all.size(); ++s) {
                all[s] = start + size * (static_cast<Real>(bin) + (s + 0.5L) / all.size());
            }
            return all;
        };
        std::vector<Real> terms;
        for (const Real y : points(1, 2, i[2])) {
            for (const Real z : points(0, 4, i[3])) {
                const bool is_outside = y < -1 || y > 9 || z < -1 || z > 11;
                const Real down = std::clamp<Real>(y, 0, 8);
                const Real across = std::clamp<Real>(z, 0, 10);
                for_each_index({2, 2}, [&](const Index& tap) {
                    const int64_t row = static_cast<int64_t>(down) + tap[0];
                    const int64_t column = static_cast<int64_t>(across) + tap[1];
                    const Real pixel =
                        x.at({static_cast<int64_t>(images.at({i[0]})), i[1],
                              std::min<int64_t>(row, 8), std::min<int64_t>(column, 10)});
                    terms.push_back(is_outside ? 0
                                               : pixel * (1 - std::abs(down - row)) *
                                                     (1 - std::abs(across - column)));
                });
            }
        }
        return mode == RoiMode::max
                   ? std::ranges::max(terms)
                   : std::reduce(terms.begin(), terms.end()) / (terms.size() / 4.0L);
    });
    return known(
        {x, boxes, images},
        [=](const Tensors& t) {
            return roi_align(t[0], t[1], t[2], 2, 4, {samples, 1, true, mode});
        },
        expected, dtype == DType::f64 ? summed_as(dtype) : Tolerance{.absolute = 3e-5});
}

TestCases linear_resizing(const Shape& shape, int axis, int64_t extent) {
    const Array x = random(shape);
    Shape result = shape;
    result[axis] = extent;
    const auto last = static_cast<Real>(shape[axis] - 1);
    const Array expected = generate(result, DType::f32, [&](Index i) {
        const Real point = std::clamp<Real>(
            (static_cast<Real>(i[axis]) + 0.5L) * (last + 1) / static_cast<Real>(extent) - 0.5L, 0,
            last);
        i[axis] = static_cast<int64_t>(point);
        const Real below = x.at(i);
        i[axis] = static_cast<int64_t>(std::ceil(point));
        return std::lerp(below, x.at(i), point - std::floor(point));
    });
    return known({x}, [=](const Tensors& t) { return resize(t[0], result); }, expected, near_zero);
}

}  // namespace tandem::test
