// Steps that a plan has the kernels beside them run. Most values are small whole numbers, so that
// every type and every order of a sum gives the same.
#include <cmath>
#include <numeric>

#include "test_case.hpp"

namespace tandem::test {
namespace {

Array small_numbers(const Shape& shape, DType dtype = DType::f32) {
    Array numbers = naive::map(random(shape), [](Real x) { return std::round(2 * x); });
    numbers.dtype = dtype;
    return numbers;
}

Tensor weights_of(const Array& values) {
    static const Device cpu = Device::open("cpu", {.threads = 1});
    return upload(cpu, values);
}

Real total_of(const std::vector<Real>& values) {
    return std::accumulate(values.begin(), values.end(), Real{0});
}

TestCases planned(std::vector<Array> inputs, Operation operation, Array expected, DType dtype,
                  Tolerance tolerance = exact) {
    expected.dtype = dtype;
    return {{std::move(inputs), std::move(operation), std::move(expected), tolerance, false, true}};
}

/// Of channels-first images, with no bias.
Array convolved(const Array& x, const Array& weights, int64_t groups = 1) {
    const int64_t pad = weights.shape[2] / 2;
    return naive::conv(x, weights, {{weights.shape[0]}, std::vector<Real>(weights.shape[0])},
                       {{1, 1}, {pad, pad, pad, pad}, {1, 1}, groups});
}

Tensor convolved(const Tensor& x, const Array& weights, int64_t groups = 1) {
    const int64_t pad = weights.shape[2] / 2;
    return conv(x, weights_of(weights), {}, {.pads = {pad, pad, pad, pad}, .groups = groups});
}

}  // namespace

TestCases hooked_product(int64_t m, int64_t n, int64_t k, DType dtype) {
    const std::vector<Array> in{small_numbers({2, m, k}, dtype), small_numbers({2, 1, k}, dtype),
                                small_numbers({2, 1, n}, dtype)};
    const Array weights = small_numbers({k, n}, dtype);
    const Array product = naive::matmul(naive::zip(in[0], in[1], std::multiplies()), weights);
    Array running = naive::zip(product, in[2], std::plus());
    for (int64_t i = 0; i < m * n; ++i) {
        running.values[m * n + i] += running.values[i];
    }
    const auto layer = [=](const Tensors& t) {
        const Tensor y = matmul(t[0] * t[1], weights_of(weights));
        // A step that takes no hook comes next, so the product stores both of these.
        const Tensor shifted = y + t[2];
        return cumsum(shifted, 0) - y;
    };
    return planned(in, layer, naive::zip(running, product, std::minus()), dtype);
}

TestCases hooked_rows(const Shape& shape, DType dtype) {
    const std::vector<Array> in{small_numbers(shape, dtype),
                                small_numbers({shape[1], shape[0], shape[2]}, dtype)};
    const Array sums = naive::zip(in[0], naive::transpose(in[1], {1, 0, 2}), std::plus());
    const auto sums_of = [](const Tensors& t) { return t[0] + transpose(t[1], {1, 0, 2}); };
    TestCases test_cases = planned(
        in, [=](const Tensors& t) { return softmax(sums_of(t)) + t[0]; },
        naive::zip(naive::softmax(sums, 2, false), in[0], std::plus()), dtype, summed_as(dtype));
    const Array squares = naive::reduce(naive::zip(sums, sums, std::multiplies()), {2}, total_of);
    const auto normalised = [&](Real x, Real total) {
        return x / std::sqrt(total / static_cast<Real>(shape[2]) + 1) - x;
    };
    const auto with_residual = [=](const Tensors& t) {
        const Tensor x = sums_of(t);
        return rms_norm(x, {}, -1, 1) - x;
    };
    test_cases.push_back(planned(in, with_residual, naive::zip(sums, squares, normalised), dtype,
                                 summed_as(dtype))[0]);
    for (const int axis : {1, 2}) {
        test_cases.push_back(planned(
            in, [=](const Tensors& t) { return sum(sums_of(t), {axis}, true); },
            naive::reduce(sums, {axis}, total_of), dtype)[0]);
    }
    return test_cases;
}

TestCases hooked_transposition(DType dtype) {
    const std::vector<Array> in{small_numbers({700, 801}, dtype), small_numbers({801, 1}, dtype)};
    return planned(
        in, [](const Tensors& t) { return transpose(t[0]) * t[1]; },
        naive::zip(naive::transpose(in[0], {1, 0}), in[1], std::multiplies()), dtype);
}

TestCases branches(int64_t side, int64_t width, DType dtype) {
    const Array x = small_numbers({2, 4, side, side}, dtype);
    const Array first = small_numbers({4, 4, 1, 1}, dtype);
    const Array wide = small_numbers({width, 4, 1, 1}, dtype);
    const Array depthwise = small_numbers({4, 1, 3, 3}, dtype);
    const PoolOptions window{{3, 3}, {1, 1}, {1, 1, 1, 1}, {1, 1}};
    const Array stem = convolved(x, first);
    const auto block = [=](const Tensors& t) {
        const Tensor y = convolved(t[0], first);
        const Tensor all =
            concat({convolved(y, wide), y, convolved(y, depthwise, 4), max_pool(y, window)}, 1);
        return transpose(all, {0, 2, 3, 1});
    };
    const Array all = naive::concat({convolved(stem, wide), stem, convolved(stem, depthwise, 4),
                                     naive::pool(stem, window, false)},
                                    1);
    return planned({x}, block, naive::transpose(all, {0, 2, 3, 1}), dtype);
}

TestCases shuffled_channels(DType dtype) {
    const Array x = small_numbers({2, 3, 5, 6}, dtype);
    const Array first = small_numbers({12, 3, 3, 3}, dtype);
    const Array second = small_numbers({8, 12, 1, 1}, dtype);
    Array y = convolved(x, first);
    y.shape = {2, 3, 4, 5, 6};
    y = naive::transpose(y, {0, 2, 1, 3, 4});
    y.shape = {2, 12, 5, 6};
    const auto block = [=](const Tensors& t) {
        const Tensor groups = reshape(convolved(t[0], first), {2, 3, 4, 5, 6});
        return convolved(reshape(transpose(groups, {0, 2, 1, 3, 4}), {2, 12, 5, 6}), second);
    };
    return planned({x}, block, convolved(y, second), dtype);
}

TestCases narrow_groups(int64_t width, int64_t side, DType dtype) {
    const int64_t groups = 16;
    Array x = small_numbers({1, groups * width, 7, 9}, dtype);
    x.values[40] = inf;
    x.values[63 * 5 * width + 3] = nan;
    const Array weights = small_numbers({groups * width, width, side, side}, dtype);
    return planned(
        {x}, [=](const Tensors& t) { return convolved(t[0], weights, groups); },
        convolved(x, weights, groups), dtype);
}

TestCases inverted_bottleneck(int64_t stride) {
    constexpr int64_t channels = 36;
    const Array x = small_numbers({2, 8, 27, 26});
    const Array widening = small_numbers({channels, 8, 1, 1});
    const Array filters = small_numbers({channels, 1, 3, 3});
    const Array bias = small_numbers({channels});
    const ConvOptions depthwise{{stride, stride}, {1, 0, 1, 2}, {1, 1}, channels};
    const auto clipped = [](Real sum) { return std::clamp<Real>(sum, 0, 6); };
    const Array middle =
        naive::map(naive::conv(x, widening, bias, {{1, 1}, {0, 0, 0, 0}, {1, 1}}), clipped);
    const auto block = [=](const Tensors& t) {
        const Tensor wide = clip(conv(t[0], weights_of(widening), weights_of(bias)), 0, 6);
        return abs(conv(wide, weights_of(filters), weights_of(bias), depthwise));
    };
    const Array sums = naive::conv(middle, filters, bias, depthwise);
    return planned({x}, block, naive::map(sums, [](Real sum) { return std::abs(sum); }),
                   DType::f32);
}

TestCases excitation(const Shape& x, int64_t hidden, DType dtype) {
    const auto stored = [&](const Shape& shape, Real scale) {
        Array values = naive::map(small_numbers(shape), [=](Real value) { return value * scale; });
        values.dtype = dtype;
        return values;
    };
    const Array images = stored(x, 1);
    const std::array layers{stored({hidden, x[1], 1, 1}, 0.25), stored({hidden}, 0.5),
                            stored({x[1], hidden, 1, 1}, 0.25), stored({x[1]}, 0.5)};
    const ConvOptions plain{{1, 1}, {0, 0, 0, 0}, {1, 1}};
    const Array means = naive::reduce(images, {2, 3}, [](const std::vector<Real>& terms) {
        return total_of(terms) / static_cast<Real>(terms.size());
    });
    const Array inner = naive::map(naive::conv(means, layers[0], layers[1], plain),
                                   [](Real sum) { return std::max<Real>(sum, 0); });
    const Array gates = naive::map(naive::conv(inner, layers[2], layers[3], plain),
                                   [](Real sum) { return 1 / (1 + std::exp(-sum)); });
    const auto block = [=](const Tensors& t) {
        const auto layer = [&](const Tensor& values, size_t i) {
            return conv(values, weights_of(layers[i]), weights_of(layers[i + 1]),
                        {.layout = Layout::channels_last});
        };
        const Tensor pixels = transpose(t[0], {0, 2, 3, 1});
        const Tensor gate = sigmoid(layer(relu(layer(mean(pixels, {1, 2}, true), 0)), 2));
        return transpose(pixels * gate, {0, 3, 1, 2});
    };
    return planned({images}, block, naive::zip(images, gates, std::multiplies()), dtype,
                   summed_as(dtype));
}

TestCases quantized_residual(int64_t n, float scale) {
    const std::vector<Array> in{
        random({70, 48}, DType::i8), random({70, n}, DType::i8), {{}, {0.5}}, {{}, {1.5}}};
    const Array weights = small_numbers({48, n}, DType::i8);
    const auto rounded = [](float x, float step) {
        return std::clamp(std::nearbyint(x / step) + 3, -128.0F, 127.0F);
    };
    const auto formula = [=](Real sum, Real residual) {
        const float branch = (rounded(static_cast<float>(sum) * 0.5F, scale) - 3) * scale;
        return rounded(branch + (static_cast<float>(residual) - 3) * 1.5F, 2 * scale);
    };
    const auto block = [=](const Tensors& t) {
        const auto number = [](Real value, DType dtype) {
            return weights_of({{}, {value}, dtype});
        };
        // Constant factors take in the scale, which only a power of two leaves exact.
        const bool folds = std::exp2(std::ilogb(scale)) == scale;
        const Tensor zero = number(3, DType::i8);
        const Tensor step = number(scale, DType::f32);
        const Tensor sums = cast(matmul_integer(t[0], weights_of(weights)), DType::f32) *
                            (folds ? number(0.5, DType::f32) : t[2]);
        return quantize(dequantize(quantize(sums, step, zero), step, zero) +
                            dequantize(t[1], folds ? number(1.5, DType::f32) : t[3], zero),
                        number(2 * scale, DType::f32), zero);
    };
    return planned(in, block, naive::zip(naive::matmul(in[0], weights), in[1], formula), DType::i8);
}

TestCases integer_stem(int64_t side) {
    const std::vector<Array> in{random({2, 3, 11, 14}, DType::i8)};
    const Array weights = random({16, 3, side, side}, DType::i8);
    const int64_t pad = side / 2;
    const Array centred = naive::map(in[0], [](Real x) { return x - 5; });
    const Array sums = naive::conv(centred, weights, {{16}, std::vector<Real>(16), DType::i32},
                                   {{2, 2}, {pad, pad, pad, pad}, {1, 1}});
    const auto stem = [=](const Tensors& t) {
        return conv_integer(t[0], weights_of(weights), weights_of({{}, {5}, DType::i8}), {},
                            {{2, 2}, {pad, pad, pad, pad}});
    };
    return planned(in, stem, sums, DType::i32);
}

TestCases enlarged_channels_last() {
    const std::vector<Array> in{small_numbers({2, 4, 3, 5})};
    const Array weights = small_numbers({6, 4, 1, 1});
    const Array small = convolved(in[0], weights);
    const Array expected = generate({2, 6, 5, 9}, DType::f32, [&](const Index& i) {
        const auto at = [&](int64_t y, int64_t x) {
            return small.at({i[0], i[1], (i[2] + y) / 2, (i[3] + x) / 2});
        };
        return (at(0, 0) + at(0, 1) + at(1, 0) + at(1, 1)) / 4;
    });
    const auto head = [=](const Tensors& t) {
        return resize(convolved(t[0], weights), {2, 6, 5, 9},
                      {.mode = Interpolation::linear, .coordinates = Coordinates::align_corners});
    };
    return planned(in, head, expected, DType::f32);
}

}  // namespace tandem::test
