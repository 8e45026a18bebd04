#include <cmath>

#include "test_case.hpp"

namespace tandem::test {
namespace {

Array centred(const Array& values, const Array& zero) {
    Array result = naive::zip(values, zero, std::minus());
    result.dtype = DType::i32;
    return result;
}

/// The sums as they are, and then scaled, shifted, clamped and requantised. The scales are powers
/// of two, so every step is exact and ties are common.
TestCases with_requantising(std::vector<Array> inputs, const Operation& product, const Array& sums,
                            const Shape& per_channel) {
    TestCases test_cases = known(inputs, product, sums);
    Real largest = 1;
    for (const Real sum : sums.values) {
        largest = std::max(largest, std::abs(sum));
    }
    const Array scales = naive::map(random(per_channel), [&](Real x) {
        return std::ldexp(1.0L, (x > 0 ? 7 : 6) - std::ilogb(largest));
    });
    const Array expected = generate(sums.shape, DType::i8, [&](const Index& i) {
        const Real real = std::max<Real>(static_cast<float>(sums.at(i) * scales.at(i) + 3), 0);
        return std::min<Real>(std::nearbyint(real * 2) - 100, 127);
    });
    inputs.insert(inputs.end(), {scales, {{}, {0.5}}, {{}, {-100}, DType::i8}});
    const auto whole = [=](const Tensors& t) {
        return quantize(relu(cast(product(t), DType::f32) * t[4] + 3), t[5], t[6]);
    };
    test_cases.push_back(known(inputs, whole, expected)[0]);
    return test_cases;
}

Array zeros_or_random(const Shape& shape, DType dtype, bool zeros) {
    return naive::map(random(shape, dtype), [=](Real x) { return zeros ? 0 : x; });
}

}  // namespace

TestCases quantizing(const Shape& shape, const Shape& parameters, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        Array x = naive::map(random(shape), [](Real value) { return std::floor(value * 600) / 4; });
        std::ranges::copy(std::array{nan, inf, -inf}, x.values.begin());
        const Array scale =
            naive::map(random(parameters), [](Real value) { return value > 0 ? 0.5 : 0.25; });
        const Array zero = random(parameters, dtype);
        const Array integers = generate(shape, dtype, [&](const Index& i) {
            return naive::convert(std::nearbyint(x.at(i) / scale.at(i)) + zero.at(i), DType::f32,
                                  dtype);
        });
        const Array reals = generate(shape, DType::f32, [&](const Index& i) {
            return (integers.at(i) - zero.at(i)) * scale.at(i);
        });
        return TestCases{{{x, scale, zero},
                          [](const Tensors& t) { return quantize(t[0], t[1], t[2]); },
                          integers},
                         {{integers, scale, zero},
                          [](const Tensors& t) { return dequantize(t[0], t[1], t[2]); },
                          reals}};
    });
}

TestCases integer_products(const Shape& a, const Shape& b, DType a_type, DType b_type,
                           const Shape& a_zero) {
    const std::vector<Array> in{random(a, a_type), random(b, b_type), random(a_zero, a_type),
                                zeros_or_random({b[-1]}, b_type, b_type == DType::i8)};
    const auto product = [](const Tensors& t) { return matmul_integer(t[0], t[1], t[2], t[3]); };
    return with_requantising(in, product,
                             naive::matmul(centred(in[0], in[2]), centred(in[1], in[3])), {b[-1]});
}

TestCases large_integer_sums() {
    const auto large = [](const Shape& shape, DType dtype, Real largest) {
        Array values = naive::map(random(shape),
                                  [=](Real x) { return largest - std::round(9 * std::abs(x)); });
        values.dtype = dtype;
        return values;
    };
    const std::vector<Array> in{large({20, 2048}, DType::u8, 255),
                                large({2048, 24}, DType::i8, 127)};
    Array sums = naive::matmul(in[0], in[1]);
    sums.dtype = DType::i32;
    return known(in, [](const Tensors& t) { return matmul_integer(t[0], t[1]); }, sums);
}

TestCases integer_convolution(const Shape& x, const Shape& weights, DType x_type,
                              DType weights_type, const ConvOptions& options) {
    const std::vector<Array> in{
        random(x, x_type), random(weights, weights_type), random({}, x_type),
        zeros_or_random({weights[0]}, weights_type, weights_type == DType::i8)};
    Array per_output = in[3];
    per_output.shape = {weights[0], 1, 1, 1};
    const Array sums = naive::conv(centred(in[0], in[2]), centred(in[1], per_output),
                                   zeros_or_random({weights[0]}, DType::i32, true), options);
    return with_requantising(
        in, [=](const Tensors& t) { return conv_integer(t[0], t[1], t[2], t[3], options); }, sums,
        {weights[0], 1, 1});
}

}  // namespace tandem::test
