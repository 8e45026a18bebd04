#include <algorithm>
#include <cmath>
#include <numeric>

#include "test_case.hpp"

namespace tandem::test {
namespace {

Index spelled_out(const Index& list, size_t count, int64_t missing) {
    return list.size() > 1 ? list : Index(count, list.empty() ? missing : list[0]);
}

template <class Options>
Options spelled_out(Options options, const Shape& x) {
    const size_t axes = x.rank() - 2;
    options.strides = spelled_out(options.strides, axes, 1);
    options.dilations = spelled_out(options.dilations, axes, 1);
    options.pads = spelled_out(options.pads, 2 * axes, 0);
    return options;
}

Array channels_last(const Array& x) {
    Axes axes(x.shape.rank());
    std::iota(axes.begin() + 1, axes.end() - 1, 2);
    axes.back() = 1;
    return naive::transpose(x, axes);
}

template <class Options, class Function>
TestCases in_both_layouts(std::vector<Array> inputs, const Array& expected, Options options,
                          Tolerance tolerance, Function function) {
    TestCases test_cases{
        {inputs, [=](const Tensors& t) { return function(t, options); }, expected, tolerance}};
    inputs[0] = channels_last(inputs[0]);
    options.layout = Layout::channels_last;
    test_cases.push_back({inputs, [=](const Tensors& t) { return function(t, options); },
                          channels_last(expected), tolerance, true});
    return test_cases;
}

Real total_of(const std::vector<Real>& terms, DType dtype, bool product) {
    Real total = product ? 1 : 0;
    for (const Real term : terms) {
        if (dtype == DType::f32) {
            total = product ? total * term : total + term;
        } else {
            const auto a = static_cast<std::uint64_t>(static_cast<__int128>(total));
            const auto b = static_cast<std::uint64_t>(static_cast<__int128>(term));
            total = naive::wrap(product ? a * b : a + b, dtype);
        }
    }
    return total;
}

}  // namespace

TestCases products(const ShapePairs& shapes) {
    TestCases test_cases;
    for (const auto& [first, second] : shapes) {
        const Array a = random(first);
        const Array b = random(second);
        test_cases.push_back({{a, b},
                              [](const Tensors& t) { return matmul(t[0], t[1]); },
                              naive::matmul(a, b),
                              summed,
                              true});
    }
    return test_cases;
}

TestCases product_sweep(const Index& ms, const Index& ns, const Index& ks, bool transpose_b) {
    return sweep(ms, [&](int64_t m) {
        return sweep(ns, [&](int64_t n) {
            return sweep(ks, [&](int64_t k) -> TestCases {
                const Array a = random({m, k});
                const Array b = random({k, n});
                return {{{a, transpose_b ? naive::transpose(b, {1, 0}) : b},
                         [=](const Tensors& t) {
                             return gemm(t[0], t[1], {}, {.transpose_b = transpose_b});
                         },
                         naive::matmul(a, b),
                         {.absolute = 2e-7L * static_cast<Real>(k)}}};
            });
        });
    });
}

TestCases extreme_products() {
    constexpr int64_t side = 40;
    const auto scaled = [](Real scale) {
        return naive::map(random({side, side}), [=](Real x) {
            return naive::convert((2 + x) * scale, DType::f64, DType::f32);
        });
    };
    TestCases test_cases;
    const auto add = [&](const Array& a, const Array& b) {
        test_cases.push_back({{a, b},
                              [](const Tensors& t) { return matmul(t[0], t[1]); },
                              naive::matmul(a, b),
                              {.relative = 3e-6},
                              true});
    };
    for (const auto& [first, second] :
         {std::pair{2e-38L, 1e22L}, {1e-37L, 1e38L}, {1e-18L, 1e-18L}, {1e17L, 1e18L}}) {
        add(scaled(first), scaled(second));
        add(scaled(second), scaled(first));
    }
    Array a = scaled(1);
    Array b = scaled(1);
    a.values[3] = b.values[5 * side + 7] = std::numeric_limits<Real>::infinity();
    a.values[2 * side] = -a.values[3];
    a.values[4 * side + 5] = 0;
    a.values[9 * side + 39] = b.values[11] = nan;
    add(a, b);
    return test_cases;
}

TestCases infinite_convolution() {
    Array x = random({1, 32, 6, 6});
    x.values[8] = std::numeric_limits<Real>::infinity();
    const std::vector<Array> inputs{x, random({16, 32, 3, 3}), random({16})};
    const ConvOptions options = spelled_out(ConvOptions{.pads = {1}}, x.shape);
    return {in_both_layouts(inputs, naive::conv(inputs[0], inputs[1], inputs[2], options), options,
                            {.absolute = 1e-4}, [](const Tensors& t, const ConvOptions& chosen) {
                                return conv(t[0], t[1], t[2], chosen);
                            })[1]};
}

TestCases gemms(const Shape& a, const Shape& b, const Shape& c, const GemmOptions& options) {
    const std::vector<Array> inputs{random(a), random(b), naive::map(random(c), [&](Real x) {
                                        return options.beta == 0 ? nan : x;
                                    })};
    const Array product =
        naive::matmul(options.transpose_a ? naive::transpose(inputs[0], {1, 0}) : inputs[0],
                      options.transpose_b ? naive::transpose(inputs[1], {1, 0}) : inputs[1]);
    const auto formula = [&](Real ab, Real term) {
        return options.alpha * ab + (options.beta == 0 ? 0 : options.beta * term);
    };
    return known(
        inputs, [=](const Tensors& t) { return gemm(t[0], t[1], t[2], options); },
        naive::zip(product, inputs[2], formula), summed);
}

TestCases convolution(const Shape& x, const Shape& weights, const ConvOptions& options) {
    const std::vector<Array> inputs{random(x), random(weights), random({weights[0]})};
    const ConvOptions full = spelled_out(options, x);
    return in_both_layouts(
        inputs, naive::conv(inputs[0], inputs[1], inputs[2], full), full, summed,
        [](const Tensors& t, const ConvOptions& chosen) { return conv(t[0], t[1], t[2], chosen); });
}

TestCases pooling(const Shape& x, const PoolOptions& options, const DTypes& dtypes) {
    const PoolOptions full = spelled_out(options, x);
    return for_types(dtypes, [&](DType dtype) {
        return sweep(dtype == DType::f32 ? Index{0, 1} : Index{0}, [&](int64_t average) {
            Array input = random(x, dtype);
            input.values[input.values.size() / 2] = dtype == DType::f32 ? nan : lowest(dtype);
            return in_both_layouts(
                {input}, naive::pool(input, full, average != 0), full,
                average != 0 ? near_zero : exact, [=](const Tensors& t, const PoolOptions& chosen) {
                    return average != 0 ? average_pool(t[0], chosen) : max_pool(t[0], chosen);
                });
        });
    });
}

TestCases epilogues(const Shape& x, const Shape& weights, int64_t groups, float clamp) {
    const bool convolves = x.rank() == 4;
    const ConvOptions options =
        convolves ? spelled_out(ConvOptions{.groups = groups}, x) : ConvOptions{};
    std::vector<Array> inputs{random(x), random(weights), random({weights[0]})};
    const Array product = convolves ? naive::conv(inputs[0], inputs[1], inputs[2], options)
                                    : naive::matmul(inputs[0], inputs[1]);
    const Array& whole = inputs.emplace_back(random(product.shape));
    const Array row = random(convolves ? Shape{weights[0], 1, 1} : Shape{weights[-1]});
    const Array usual = generate(product.shape, DType::f32, [&](const Index& i) {
        return std::clamp<Real>(product.at(i) + row.at(i) + whole.at(i), -0.5 * clamp,
                                0.75 * clamp);
    });
    const Array unusual = generate(product.shape, DType::f32, [&](const Index& i) {
        return std::max((whole.at(i) - 1 / (1 + std::exp(-product.at(i)))) * row.at(i) / 4,
                        row.at(i));
    });
    inputs.push_back(row);
    const Operation start = [=](const Tensors& t) {
        return convolves ? conv(t[0], t[1], t[2], options) : matmul(t[0], t[1]);
    };
    const int64_t terms = convolves ? weights.count() / weights[0] : weights[0];
    const Tolerance tolerance{.absolute = 2e-5 * std::max(1.0, static_cast<double>(terms) / 72)};
    return {{inputs,
             [=](const Tensors& t) {
                 return clip(start(t) + t[4] + t[3], -0.5F * clamp, 0.75F * clamp);
             },
             usual, tolerance, true},
            {inputs,
             [=](const Tensors& t) { return maximum((t[3] - sigmoid(start(t))) * t[4] / 4, t[4]); },
             unusual, tolerance, true}};
}

TestCases batch_norms(const Shape& x) {
    const std::vector<Array> in{
        random(x), random({x[1]}), random({x[1]}), random({x[1]}),
        naive::map(random({x[1]}), [](Real value) { return std::abs(value); })};
    const Array expected = generate(x, DType::f32, [&](const Index& i) {
        const auto of = [&](int input) { return in[input].values[i[1]]; };
        return (in[0].at(i) - of(3)) / std::sqrt(of(4) + 0.125L) * of(1) + of(2);
    });
    return in_both_layouts(
        in, expected, ConvOptions{}, summed, [](const Tensors& t, const ConvOptions& chosen) {
            return batch_norm(t[0], t[1], t[2], t[3], t[4], 0.125F, chosen.layout);
        });
}

TestCases reductions(const Shape& x, const Axes& axes, const DTypes& dtypes) {
    using Terms = const std::vector<Real>&;
    return for_types(dtypes, [&](DType dtype) {
        const bool real = dtype == DType::f32;
        TestCases test_cases;
        const auto add = [&](auto function, const Array& input, Tolerance tolerance,
                             const std::function<Real(Terms)>& summary) {
            test_cases.push_back({{input},
                                  [=](const Tensors& t) { return function(t[0], axes, true); },
                                  naive::reduce(input, axes, summary),
                                  real ? tolerance : exact});
        };
        // Terms of one sign do not cancel, odd ones keep a product from 0, and a float product
        // stays near 1.
        const Array input = random(x, dtype);
        const Array positive = naive::map(input, [=](Real v) { return real ? std::abs(v) : v; });
        const Array factors = naive::map(input, [=](Real v) {
            return real ? (std::abs(v) > 0.999 ? 1 + v / 2 : 1)
                        : static_cast<Real>(static_cast<__int128>(v) | 1);
        });
        add(sum, positive, summed, [=](Terms terms) { return total_of(terms, dtype, false); });
        add(prod, factors, summed, [=](Terms terms) { return total_of(terms, dtype, true); });
        add(max, input, exact, [=](Terms t) {
            return std::accumulate(t.begin(), t.end(), lowest(dtype), naive::greatest);
        });
        add(min, input, exact, [=](Terms t) {
            return std::accumulate(t.begin(), t.end(), highest(dtype), naive::least);
        });
        if (real) {
            add(mean, positive, summed, [=](Terms terms) {
                return total_of(terms, dtype, false) / static_cast<Real>(terms.size());
            });
        }
        return test_cases;
    });
}

TestCases softmaxes(const Shape& x, int axis) {
    const Array input =
        naive::map(random(x), [](Real value) { return static_cast<float>(1000 + 4 * value); });
    return {{{input},
             [=](const Tensors& t) { return softmax(t[0], axis); },
             naive::softmax(input, axis, false),
             {.relative = 4e-6}},
            {{input},
             [=](const Tensors& t) { return log_softmax(t[0], axis); },
             naive::softmax(input, axis, true),
             near_zero}};
}

}  // namespace tandem::test
