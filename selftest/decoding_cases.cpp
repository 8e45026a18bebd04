// A language model's own operators.
#include <cmath>

#include "test_case.hpp"

namespace tandem::test {
namespace {

Array list_of(const Index& values) {
    return {{std::ssize(values)}, {values.begin(), values.end()}, DType::i64};
}

/// Multiples of 1/128, which every type of float holds. So int8 rounds them alike in each.
Array coarse(const Array& x) {
    return naive::map(x, [](Real value) { return std::round(value * 128) / 128; });
}

Real code_value(const BlockFormat& format, int code) {
    constexpr Real fp4[] = {0, 1.0L / 192, 2.0L / 3, 1, 1.0L / 3, 0.5L, 1.0L / 6, 0.25L};
    return format.codebook == Codebook::fp4 ? fp4[code % 8] * (code < 8 ? 1 : -1) : code;
}

/// The first of each block is made 127/64 or its half, so that rounding to int8 has no ties.
std::pair<Array, Array> activations(int64_t m, int64_t k, const BlockFormat& format) {
    const Array noise = random({m, k});
    const auto step = [&](const Index& i) {
        return i[1] / format.block_size % 2 == 0 ? 1.0L / 64 : 1.0L / 128;
    };
    const auto make = [&](Real offset) {
        return generate({m, k}, DType::f32, [&](const Index& i) {
            return step(i) *
                   (i[1] % format.block_size == 0 ? 127 : std::round(noise.at(i) * 60) + offset);
        });
    };
    return {make(0.25L), make(format.int8_activations ? 0 : 0.25L)};
}

}  // namespace

TestCases cached_attention(const Shape& queries, const Shape& cache, const Index& lengths,
                           AttentionOptions options, bool has_sinks, bool has_mask) {
    const auto filled_cache = [&] {
        const Array values = coarse(random(cache));
        return generate(cache, DType::f32,
                        [&](const Index& i) { return i[2] < lengths[i[0]] ? values.at(i) : nan; });
    };
    const Array shifts = coarse(random({queries[2], cache[2]}));
    const std::vector<Array> in{coarse(random(queries)),
                                filled_cache(),
                                filled_cache(),
                                list_of(lengths),
                                coarse(random({queries[1]})),
                                generate(shifts.shape, DType::f32, [&](const Index& i) {
                                    return i[1] % 100 < 70 ? -inf : shifts.at(i);
                                })};

    Array expected{queries, {}};
    for_each_index({queries[0], queries[1], queries[2]}, [&](const Index& i) {
        const int64_t head = i[1] / (queries[1] / cache[1]);
        const int64_t end = options.causal ? lengths[i[0]] - queries[2] + i[2] + 1 : lengths[i[0]];
        Real total = has_sinks ? std::exp(in[4].values[i[1]]) : 0;
        std::vector<Real> sums(cache[3]);
        for (int64_t key = std::max<int64_t>(end - options.window.value_or(end), 0); key < end;
             ++key) {
            Real score = 0;
            for (int64_t d = 0; d < cache[3]; ++d) {
                score += in[0].at({i[0], i[1], i[2], d}) * in[1].at({i[0], head, key, d});
            }
            score = options.soft_cap > 0 ? std::tanh(score / options.soft_cap) * options.soft_cap
                                         : score;
            const Real weight = std::exp(score + (has_mask ? in[5].at({i[2], key}) : 0));
            total += weight;
            for (int64_t d = 0; d < cache[3]; ++d) {
                sums[d] += weight * in[2].at({i[0], head, key, d});
            }
        }
        for (const Real sum : sums) {
            expected.values.push_back(total > 0 ? sum / total : 0);
        }
    });
    options.scale = 1;
    const auto attend = [=](const Tensors& t) {
        AttentionOptions all = options;
        all.lengths = t[3];
        all.sinks = has_sinks ? std::optional(t[4]) : std::nullopt;
        return attention(t[0], t[1], t[2], has_mask ? std::optional(t[5]) : std::nullopt, all);
    };
    return known(in, attend, expected, summed);
}

TestCases row_updates(const Shape& cache, int64_t count, const Index& offsets,
                      const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const std::vector<Array> in{random(cache, dtype),
                                    random({cache[0], cache[1], count, cache[3]}, dtype),
                                    list_of(offsets)};
        const Array expected = generate(cache, dtype, [&](const Index& i) {
            const int64_t row = i[2] - offsets[i[0] % offsets.size()];
            return row >= 0 && row < count ? in[1].at({i[0], i[1], row, i[3]}) : in[0].at(i);
        });
        // In a plan, the second update is in place.
        const auto twice = [](const Tensors& t) {
            return update_rows(update_rows(t[0], t[1], t[2]), t[1], t[2]);
        };
        const auto then_copied = [=](const Tensors& t) {
            return slice(concat({twice(t), t[0]}, 2), {{2, 0, cache[2]}});
        };
        return known(in, then_copied, expected);
    });
}

TestCases rotations(const Shape& x, int64_t pairs, bool interleaved) {
    const std::vector<Array> in{random(x), random({x[0], 1, x[2], pairs}),
                                random({x[0], 1, x[2], pairs})};
    const Array expected = generate(x, DType::f32, [&](const Index& i) {
        if (i[3] >= 2 * pairs) {
            return in[0].at(i);
        }
        const Index pair{i[0], 0, i[2], interleaved ? i[3] / 2 : i[3] % pairs};
        const int64_t direction = (interleaved ? i[3] % 2 == 0 : i[3] < pairs) ? 1 : -1;
        const Real other =
            in[0].at({i[0], i[1], i[2], i[3] + direction * (interleaved ? 1 : pairs)});
        return in[0].at(i) * in[1].at(pair) - direction * other * in[2].at(pair);
    });
    return known(
        in, [=](const Tensors& t) { return rotary_embedding(t[0], t[1], t[2], interleaved); },
        expected, summed);
}

TestCases block_products(int64_t m, int64_t n, int64_t k, const BlockFormat& format,
                         std::optional<DType> zeros) {
    const int64_t blocks = (k + format.block_size - 1) / format.block_size;
    const int codes = 1 << format.bits;
    const auto [x, seen] = activations(m, k, format);
    Array points = naive::map(random({n, blocks}), [&](Real value) {
        return std::floor(std::abs(value) * (codes - 1)) + (zeros == DType::f32 ? 0.5L : 0);
    });
    points.dtype = zeros.value_or(DType::u8);
    const Array scales = random({n, blocks});
    const std::vector<Array> in{x,
                                random({n, blocks, format.block_size * format.bits / 8}, DType::u8),
                                n % 2 == 0 ? coarse(scales) : scales, points, random({n})};

    const int usual_zero = format.codebook == Codebook::integers ? codes / 2 : 0;
    const Array weights = generate({k, n}, DType::f64, [&](const Index& i) {
        const Index block{i[1], i[0] / format.block_size};
        const int64_t bit = i[0] % format.block_size * format.bits;
        const int code =
            (static_cast<int>(in[1].at({block[0], block[1], bit / 8})) >> bit % 8) % codes;
        return (code_value(format, code) - (zeros ? points.at(block) : usual_zero)) *
               in[2].at(block);
    });
    Array expected = naive::zip(naive::matmul(seen, weights), in[4],
                                [](Real y, Real bias) { return std::abs(y + bias); });
    expected.dtype = DType::f32;
    const auto multiply = [=](const Tensors& t) {
        return abs(
            block_matmul(t[0], {t[1], t[2], zeros ? std::optional(t[3]) : std::nullopt, format}) +
            t[4]);
    };
    return known(in, multiply, expected, summed);
}

}  // namespace tandem::test
