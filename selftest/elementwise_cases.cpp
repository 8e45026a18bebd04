#include <cmath>

#include "test_case.hpp"

namespace tandem::test {
namespace {

/// Just below, at and above the widths of vectors, work-groups and threads' shares.
const Index lengths{1,  2,  3,  4,  5,  7,  8,   9,   15,  16,   17,
                    31, 32, 33, 63, 64, 65, 255, 256, 257, 1025, 40003};

Array edge_values(DType dtype) {
    std::vector<Real> values{0, 1, highest(dtype), lowest(dtype)};
    if (dtype <= DType::f64) {
        for (const Real value : {nan, -0.0L, 0.5L, 1.5L, 2.5L, 3.0L, 0x1p-10L, 12.0L, 50.0L, 80.0L,
                                 300.0L, 40960.0L}) {
            values.insert(values.end(), {value, -value});
        }
    } else if (dtype != DType::boolean) {
        values.insert(values.end(), {2, 7, highest(dtype) - 1, lowest(dtype) + 1,
                                     naive::wrap(-1, dtype), naive::wrap(-7, dtype)});
    }
    if (dtype == DType::f32 || dtype == DType::f64) {
        for (const Real value : {0x1p31L, 0x1p32L, 0x1p63L, 0x1p64L, 0x1p100L, 8388609.0L, 65520.0L,
                                 2049.0L, 2051.0L, 0x3p-25L}) {
            values.insert(values.end(), {value, -value});
        }
    }
    return {{std::ssize(values)}, values, dtype};
}

Array spread(int64_t length, DType dtype) {
    const Array values = random({length}, dtype);
    return dtype <= DType::f64 ? naive::map(values, [](Real x) { return 8 * x; }) : values;
}

std::vector<Array> samples(DType dtype) {
    std::vector<Array> arrays{edge_values(dtype)};
    for (const int64_t length : lengths) {
        arrays.push_back(spread(length, dtype));
    }
    return arrays;
}

TestCases binary(BinaryFunction function, const std::function<Real(Real, Real)>& formula,
                 DType dtype, DType result, Tolerance tolerance) {
    const Array edges = edge_values(dtype);
    const Shape square{edges.shape[0], edges.shape[0]};
    std::vector<std::vector<Array>> pairs{
        {generate(square, dtype, [&](const Index& i) { return edges.values[i[0]]; }),
         generate(square, dtype, [&](const Index& i) { return edges.values[i[1]]; })}};
    for (const int64_t length : std::span(lengths).subspan(1)) {
        pairs.push_back({spread(length, dtype), spread(length, dtype)});
    }
    TestCases test_cases;
    for (const std::vector<Array>& inputs : pairs) {
        Array expected = naive::zip(inputs[0], inputs[1], formula);
        expected.dtype = result;
        test_cases.push_back(
            {inputs, [=](const Tensors& t) { return function(t[0], t[1]); }, expected, tolerance});
    }
    return test_cases;
}

}  // namespace

TestCases unary(const UnaryFunction& function, const std::function<Real(Real)>& formula,
                Tolerance tolerance, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const auto result = [&](Real x) {
            return dtype <= DType::f64 ? naive::convert(formula(x), dtype, dtype)
                                       : naive::wrap(static_cast<__int128>(formula(x)), dtype);
        };
        TestCases test_cases;
        for (const Array& x : samples(dtype)) {
            test_cases.push_back({{x},
                                  [=](const Tensors& t) { return function(t[0]); },
                                  naive::map(x, result),
                                  tolerance});
        }
        return test_cases;
    });
}

TestCases arithmetic(BinaryFunction function, const std::function<Real(Real, Real)>& formula,
                     Tolerance tolerance, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const auto rounded = [&](Real a, Real b) {
            return naive::convert(formula(a, b), dtype, dtype);
        };
        return binary(function, rounded, dtype, dtype, tolerance);
    });
}

TestCases integer(BinaryFunction function,
                  const std::function<__int128(__int128, __int128)>& formula,
                  const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const auto wrapped = [&](Real a, Real b) {
            return naive::wrap(formula(static_cast<__int128>(a), static_cast<__int128>(b)), dtype);
        };
        return binary(function, wrapped, dtype, dtype, exact);
    });
}

TestCases comparison(BinaryFunction function, const std::function<bool(Real, Real)>& formula,
                     const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        return binary(function, formula, dtype, DType::boolean, exact);
    });
}

TestCases casts(const DTypes& from, const DTypes& to) {
    return for_types(from, [&](DType source) {
        return for_types(to, [&](DType target) {
            TestCases test_cases;
            for (const Array& x : {edge_values(source), spread(3, source), spread(291, source)}) {
                Array expected = naive::map(
                    x, [&](Real value) { return naive::convert(value, source, target); });
                expected.dtype = target;
                test_cases.push_back(
                    {{x}, [=](const Tensors& t) { return cast(t[0], target); }, expected});
            }
            return test_cases;
        });
    });
}

TestCases broadcasts(const ShapePairs& shapes, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const bool real = dtype == DType::f32;
        const Operation operation = [=](const Tensors& t) {
            return real ? t[0] - t[1] : t[0] ^ t[1];
        };
        const auto formula = [=](Real a, Real b) {
            return real ? a - b
                        : static_cast<Real>(static_cast<__int128>(a) ^ static_cast<__int128>(b));
        };
        TestCases test_cases;
        for (const auto& [first, second] : shapes) {
            const Array a = random(first, dtype);
            const Array b = random(second, dtype);
            test_cases.push_back({{a, b}, operation, naive::zip(a, b, formula)});
            test_cases.push_back({{b, a}, operation, naive::zip(b, a, formula)});
        }
        return test_cases;
    });
}

TestCases selection(const Shapes& three_shapes, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) -> TestCases {
        const Array condition = random(three_shapes[0], DType::boolean);
        const Array a = random(three_shapes[1], dtype);
        const Array b = random(three_shapes[2], dtype);
        const Shape shape =
            naive::broadcast_shape(condition.shape, naive::broadcast_shape(a.shape, b.shape));
        return {{{condition, a, b},
                 [](const Tensors& t) { return where(t[0], t[1], t[2]); },
                 generate(shape, dtype, [&](const Index& i) {
                     return condition.at(i) != 0 ? a.at(i) : b.at(i);
                 })}};
    });
}

}  // namespace tandem::test
