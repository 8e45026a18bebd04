// Recurrent layers, Fourier transforms and random numbers.
#include <cmath>
#include <complex>
#include <numbers>

#include "onnx_writer.hpp"
#include "test_case.hpp"

namespace tandem::test {
namespace {

using Reals = std::vector<Real>;

constexpr Real whole_turn = 2 * std::numbers::pi_v<Real>;

/// One sequence in one direction, by the formulas of ONNX's specification.
struct NaiveCell {
    /// One gate's product of weights and a vector, with its bias.
    Real affine(bool of_state, int64_t gate, int64_t unit, const Reals& vector) const {
        const Array& weights = of_state ? r : w;
        const int64_t row = gate * r.shape[2] + unit;
        const int64_t first = (direction * r.shape[1] + row) * std::ssize(vector);
        Real sum = b.at({direction, (of_state ? r.shape[1] : 0) + row});
        for (size_t k = 0; k < vector.size(); ++k) {
            sum += weights.values[first + k] * vector[k];
        }
        return sum;
    }

    void advance(const Reals& x) {
        const Reals old = h;
        const auto sum = [&](int64_t gate, int64_t unit) {
            return affine(false, gate, unit, x) + affine(true, gate, unit, old);
        };
        const auto opening = [&](int64_t gate, int64_t unit) {
            return 1 / (1 + std::exp(-sum(gate, unit)));
        };
        Reals reset = old;
        for (int64_t j = 0; kind == "GRU" && j < std::ssize(h); ++j) {
            reset[j] *= opening(1, j);
        }
        for (int64_t j = 0; j < std::ssize(h); ++j) {
            if (kind == "RNN") {
                h[j] = std::tanh(sum(0, j));
            } else if (kind == "LSTM") {
                c[j] = opening(2, j) * c[j] + opening(0, j) * std::tanh(sum(3, j));
                h[j] = opening(1, j) * std::tanh(c[j]);
            } else {
                const Real carried =
                    affine(true, 2, j, reset) * (kind == "GRU" ? 1 : opening(1, j));
                h[j] =
                    std::lerp(std::tanh(affine(false, 2, j, x) + carried), old[j], opening(0, j));
            }
        }
    }

    const std::string& kind;
    const Array& w;
    const Array& r;
    const Array& b;
    int64_t direction;
    Reals h{};
    Reals c{};
};

/// Of `value(position)` for each position of a length, times e^(sign 2 pi i position k / length).
Real fourier_sum(const std::vector<std::complex<Real>>& roots, int64_t k, int64_t which_part,
                 const std::function<std::complex<Real>(int64_t)>& value) {
    std::complex<Real> sum = 0;
    for (int64_t j = 0; j < std::ssize(roots); ++j) {
        sum += value(j) * roots[j * k % std::ssize(roots)];
    }
    return which_part == 0 ? sum.real() : sum.imag();
}

std::vector<std::complex<Real>> roots_of(int64_t length, Real sign) {
    std::vector<std::complex<Real>> roots(length);
    for (int64_t j = 0; j < length; ++j) {
        roots[j] = std::polar(1.0L, sign * whole_turn * j / length);
    }
    return roots;
}

}  // namespace

TestCases recurrence(const std::string& kind, int64_t steps, int64_t batch, int64_t hidden) {
    constexpr int64_t width = 5;
    const bool is_lstm = kind == "LSTM";
    const int64_t rows = hidden * (is_lstm ? 4 : kind == "RNN" ? 1 : 3);
    const Array x = random({steps, batch, width});
    const Array w = random({2, rows, width});
    const Array r = naive::map(random({2, rows, hidden}), [&](Real value) {
        return static_cast<float>(value / std::sqrt(static_cast<Real>(hidden)));
    });
    const Array b = random({2, 2 * rows});
    const Array initial = random({2, batch, hidden});
    const Array own_steps =
        generate({batch}, DType::i64, [&](const Index& i) { return steps - i[0] % steps; });

    // Each step's h, and then the last states.
    Array expected{{steps + (is_lstm ? 2 : 1), 2, batch, hidden}, {}};
    expected.values.resize(expected.shape.count());
    for_each_index({2, batch}, [&](const Index& i) {
        const int64_t own = (i[0] * batch + i[1]) * hidden;
        const auto put = [&](int64_t row, const Reals& state) {
            std::ranges::copy(state, expected.values.begin() + row * 2 * batch * hidden + own);
        };
        NaiveCell cell{kind, w, r, b, i[0]};
        cell.h = cell.c = {initial.values.begin() + own, initial.values.begin() + own + hidden};
        for (int64_t step = 0, length = steps - i[1] % steps; step < length; ++step) {
            const int64_t time = i[0] == 0 ? step : length - 1 - step;
            const auto first = x.values.begin() + (time * batch + i[1]) * width;
            cell.advance({first, first + width});
            put(time, cell.h);
        }
        put(expected.shape[0] - 1, cell.c);
        put(steps, cell.h);
    });

    OnnxAttributes attributes{{"direction", "bidirectional"}, {"hidden_size", hidden}};
    if (kind == "GRU linear") {
        attributes["linear_before_reset"] = int64_t{1};
    }
    Names inputs{"x", "w", "r", "b", "lengths", "initial", "initial"};
    Names outputs{"y", "h", "c"};
    inputs.resize(is_lstm ? 7 : 6);
    outputs.resize(is_lstm ? 3 : 2);
    OnnxWriter writer;
    writer.input("x", {steps, batch, width}).input("lengths", {batch}, DType::i64).output("all");
    writer.weights("w", w).weights("r", r).weights("b", b).weights("initial", initial);
    writer.integers("zero", {0}).node(kind.substr(0, kind.find(' ')), inputs, outputs, attributes);
    for (std::string& state : std::span(outputs).subspan(1)) {
        writer.node("Unsqueeze", {state, "zero"}, {state + "_row"});
        state += "_row";
    }
    writer.node("Concat", outputs, {"all"}, {{"axis", int64_t{0}}});
    return {{.inputs = {x, own_steps},
             .operation = [writer](const Tensors& t) { return load(writer)(t)[0]; },
             .expected = expected,
             .tolerance = summed,
             .calls_model = true}};
}

TestCases transforms(int64_t length, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const Array z = random({length, 2, 2}, dtype);
        const auto number = [&](int64_t j, int64_t line) {
            return std::complex(z.values[4 * j + 2 * line], z.values[4 * j + 2 * line + 1]);
        };
        const auto transformed = [&](Real sign, Real scale, const Shape& shape, const auto& value) {
            const auto roots = roots_of(length, sign);
            return generate(shape, dtype, [&](const Index& i) {
                return scale * fourier_sum(roots, i[0], i.size() > 2 ? i[2] : 0,
                                           [&](int64_t j) { return value(j, i[1]); });
            });
        };
        const auto real_part = [&](int64_t j, int64_t line) { return number(j, line).real(); };
        const auto mirrored = [&](int64_t j, int64_t line) {
            return 2 * j <= length ? number(j, line) : std::conj(number(length - j, line));
        };
        const Array x =
            generate({length, 2}, dtype, [&](const Index& i) { return real_part(i[0], i[1]); });
        using In = const Tensors&;
        const Tolerance near = summed_as(dtype);
        return TestCases{{{z},
                          [](In t) { return fft(t[0], {}, 0); },
                          transformed(-1, 1, z.shape, number),
                          near,
                          true},
                         {{z},
                          [](In t) { return ifft(t[0], {}, -2); },
                          transformed(1, 1.0L / length, z.shape, number),
                          near},
                         {{x},
                          [](In t) { return rfft(t[0], {}, 0); },
                          transformed(-1, 1, {length / 2 + 1, 2, 2}, real_part),
                          near},
                         {{z},
                          [=](In t) { return irfft(t[0], length, 0); },
                          transformed(1, 1.0L / length, x.shape, mirrored),
                          near}};
    });
}

TestCases framed_transform(int64_t length, int64_t hop) {
    const Array signal = random({2, length + 3 * hop + 1});
    const Array window = random({length});
    const auto roots = roots_of(length, -1);
    const Array expected = generate({2, 4, length / 2 + 1, 2}, DType::f32, [&](const Index& i) {
        return fourier_sum(roots, i[2], i[3], [&](int64_t j) {
            return signal.at({i[0], i[1] * hop + j}) * window.values[j];
        });
    });
    return known(
        {signal, window}, [=](const Tensors& t) { return stft(t[0], t[1], hop); }, expected,
        summed);
}

TestCases draws() {
    // Random123's known answer for a key and a counter of 0.
    constexpr std::uint32_t words[] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
    const auto fraction = [&](int64_t i) {
        return std::ldexp(static_cast<Real>(words[i] >> 8), -24);
    };
    return sweep({0, 1}, [&](int64_t normal) {
        const Array expected = generate({4}, DType::f32, [&](const Index& i) {
            const int64_t pair = i[0] / 2 * 2;
            const Real radius = std::sqrt(-2 * std::log(std::ldexp(words[pair] + 0.5L, -32)));
            const Real angle = fraction(pair + 1) * whole_turn / 4;
            const Real sign = (words[pair + 1] >> i[0] % 2 & 1) != 0 ? -1 : 1;
            return normal == 0 ? fraction(i[0])
                               : sign * radius * (i[0] == pair ? std::cos(angle) : std::sin(angle));
        });
        OnnxWriter writer;
        writer.input("x", {4}).output("y");
        writer.node(normal == 0 ? "RandomUniformLike" : "RandomNormalLike", {"x"}, {"y"});
        const auto seeded = [writer](const Tensors& t) {
            return load(writer).compile(t[0].device()).run(t, {.seed = 0})[0];
        };
        return TestCases{{{counting({4})}, seeded, expected, normal == 0 ? exact : few_ulps}};
    });
}

}  // namespace tandem::test
