// Infinities, NaN, exact zeros, masks, and magnitudes far apart.
#include <cmath>

#include "test_case.hpp"

namespace tandem::test {
namespace {

Array positive(const Shape& shape) {
    return naive::map(random(shape), [](Real x) { return std::abs(x); });
}

/// An array with the elements that `pick` chooses replaced.
Array with(const Array& x, const std::function<bool(const Index&)>& pick, Real value) {
    return generate(x.shape, x.dtype, [&](const Index& i) { return pick(i) ? value : x.at(i); });
}

Array transposed_keys(const Array& keys) { return naive::transpose(keys, {0, 1, 3, 2}); }

}  // namespace

TestCases uneven_convolutions() {
    const Shape shape{1, 32, 20, 22};
    const Array dense = positive(shape);
    const Array draws = positive(shape);
    const Array images[] = {
        with(
            dense, [](const Index& i) { return i[2] < 5 || i[2] > 10 || i[3] < 7 || i[3] > 13; },
            0),
        with(
            dense, [&](const Index& i) { return draws.at(i) > 0.01L; }, 0),
        with(
            dense, [](const Index& i) { return i[1] == 3 && i[2] % 9 == 4 && i[3] % 7 == 2; },
            0x1p30L),
        naive::zip(dense, random({1, 1, 20, 22}),
                   [](Real x, Real e) { return std::ldexp(x, static_cast<int>(e * 40)); }),
        naive::map(dense, [](Real x) { return x * 0x1p-90L; })};
    const Array filters = positive({32, 32, 3, 3});
    const Array one_masked = with(filters, [](const Index& i) { return i[0] == 5 && i[2] > 0; }, 0);
    const Array bias = naive::map(random({32}), [](Real) { return 0; });
    const ConvOptions options{{1, 1}, {1, 1, 1, 1}, {1, 1}};

    // With no negative term, an output is the sum of its terms' magnitudes.
    TestCases test_cases;
    for (const Array& x : images) {
        const Array& weights = test_cases.size() % 2 == 0 ? one_masked : filters;
        const Axes channels_last{0, 2, 3, 1};
        test_cases.push_back(
            {{naive::transpose(x, channels_last), weights, bias},
             [](const Tensors& t) {
                 return conv(t[0], t[1], t[2],
                             {.pads = {1, 1, 1, 1}, .layout = Layout::channels_last});
             },
             naive::transpose(naive::conv(x, weights, bias, options), channels_last),
             {.relative = 2e-5},
             true});
    }
    return test_cases;
}

TestCases spreading(int64_t kernel, int64_t stride, int64_t dilation) {
    const Array x =
        with(random({1, 2, 5, 4}), [](const Index& i) { return i[2] == 2 && i[3] == 1; }, nan);
    const Array weights = random({2, 3, kernel, 2});
    const Shape shape{1, 3, 4 * stride + (kernel - 1) * dilation + 1, 3 * stride + dilation + 1};
    Array expected = generate(shape, DType::f32, [](const Index&) { return 0; });
    for_each_index({2, 3, 5, 4, kernel, 2}, [&](const Index& i) {
        const int64_t row = i[1] * shape[2] + i[2] * stride + i[4] * dilation;
        expected.values[row * shape[3] + i[3] * stride + i[5] * dilation] +=
            x.at({0, i[0], i[2], i[3]}) * weights.at({i[0], i[1], i[4], i[5]});
    });
    const ConvTransposeOptions options{.strides = {stride, stride},
                                       .dilations = {dilation, dilation}};
    return known(
        {x, weights}, [=](const Tensors& t) { return conv_transpose(t[0], t[1], {}, options); },
        expected, summed);
}

TestCases hidden_keys(bool causal) {
    const Array queries = random({1, 2, 70, 16});
    const Array keys = random({1, 2, 80, 16});
    const Array values = random({1, 2, 80, 16});
    // The first keys are padding, and so are the first queries, which see nothing.
    const auto is_hidden = [=](const Index& i) { return i[2] < 3 || i[2] >= (causal ? 70 : 77); };
    const Array mask = generate({70, 80}, DType::boolean, [=](const Index& i) {
        return i[1] >= 3 && (causal || (i[0] >= 3 && i[1] < 77));
    });
    const Array products = naive::matmul(queries, transposed_keys(keys));
    const Array scores = generate(products.shape, DType::f32, [&](const Index& i) {
        return mask.at(i) == 0 || (causal && i[3] > i[2]) ? -inf : products.at(i) / 4;
    });
    const Array weights =
        naive::map(naive::softmax(scores, 3, false), [](Real x) { return std::isnan(x) ? 0 : x; });
    return known(
        {queries, with(keys, is_hidden, nan), with(values, is_hidden, inf), mask},
        [=](const Tensors& t) { return attention(t[0], t[1], t[2], t[3], {.causal = causal}); },
        naive::matmul(weights, values), summed);
}

TestCases replaced_scores(Real fill) {
    const Array keys = with(
        random({2, 2, 67, 8}), [](const Index& i) { return i[2] == 5 || i == Index{1, 1, 6, 0}; },
        nan);
    const Array values =
        with(random({2, 2, 67, 8}), [](const Index& i) { return i == Index{0, 1, 5, 3}; }, inf);
    const Array keep = generate({9, 67}, DType::boolean, [](const Index& i) {
        return i[0] != 2 && i[1] != 5 && i[1] < 60 + i[0];
    });
    const Array shifts =
        with(random({2, 1, 1, 67}), [](const Index& i) { return i[3] == 6; }, -inf);
    const Array queries = random({2, 2, 9, 8});
    const Array products = naive::matmul(queries, transposed_keys(keys));
    const Array scores = generate(products.shape, DType::f32, [&](const Index& i) {
        return (keep.at(i) != 0 ? products.at(i) : fill) + shifts.at(i);
    });
    // In f32, a weight this small is 0.
    const Array weights =
        naive::map(naive::softmax(scores, 3, false), [](Real x) { return static_cast<float>(x); });
    return known(
        {queries, keys, values, keep, shifts},
        [fill = static_cast<float>(fill)](const Tensors& t) {
            return matmul(
                softmax(where(t[3], matmul(t[0], transpose(t[1], {0, 1, 3, 2})), fill) + t[4]),
                t[2]);
        },
        naive::matmul(weights, values), {.absolute = 1e-4});
}

TestCases equal_rows(int64_t length) {
    const Array levels =
        naive::map(random({7, 1}), [](Real x) { return static_cast<float>(x * 1234.567L); });
    const Array x = generate({7, length}, DType::f32, [&](const Index& i) { return levels.at(i); });
    return known(
        {x}, [](const Tensors& t) { return layer_norm(t[0], {}, {}, -1, 1e-12F); },
        naive::map(x, [](Real) { return 0; }));
}

TestCases near_certainty(int64_t length) {
    const Array x = with(random({3, length}), [](const Index& i) { return i[1] == i[0]; }, 25);
    return known({x}, [](const Tensors& t) { return log_softmax(t[0]); },
                 naive::softmax(x, 1, true), {.relative = 1e-5});
}

TestCases sines_near_zeros(bool cosine) {
    const Array x = generate({2, 900}, DType::f32, [](const Index& i) {
        return static_cast<float>(std::acos(0.0L) *
                                  static_cast<Real>(i[1] * i[1] * (1 - 2 * i[0])));
    });
    return known(
        {x}, [=](const Tensors& t) { return cosine ? cos(t[0]) : sin(t[0]); },
        naive::map(x,
                   [=](Angle angle) -> Real { return cosine ? std::cos(angle) : std::sin(angle); }),
        few_ulps);
}

TestCases ends_of_range(const UnaryFunction& function, const std::function<Real(Real)>& formula) {
    const Array x{{8}, {-87.25L, -87, -0x1p-30L, 0x1p-100L, 87.5L, 88.375L, 88.5L, 88.71875L}};
    return known(
        {x}, [=](const Tensors& t) { return function(t[0]); }, naive::map(x, formula), few_ulps);
}

}  // namespace tandem::test
