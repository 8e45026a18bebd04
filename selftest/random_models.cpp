#include "random_models.hpp"

#include <cmath>
#include <random>

namespace tandem::test {
namespace {

using std::int64_t;

/// Each step takes a batch of images, and gives another whose values are about as large. Draws are
/// made in statements of their own or in braces, where C++ fixes their order.
class Generator {
public:
    explicit Generator(std::uint64_t seed) : engine_(seed) {}

    int64_t between(int64_t lowest, int64_t highest) {
        return lowest + static_cast<int64_t>(engine_() % (highest - lowest + 1));
    }
    bool chance(int64_t one_in) { return between(1, one_in) == 1; }

    /// As often a whole number of vectors as not.
    int64_t extent() { return chance(2) ? 8 * between(1, 6) : between(1, 37); }

    Tensor values(const Shape& shape, double scale = 1) {
        std::vector<float> drawn(shape.count());
        for (float& value : drawn) {
            value =
                static_cast<float>(scale * (static_cast<double>(engine_() >> 40) * 0x1p-23 - 1));
        }
        return Tensor::from(cpu_, shape, drawn);
    }

    /// Values with zeros, with magnitudes far apart, or with a few that are not finite.
    Tensor awkward(const Tensor& x, Precision precision) {
        constexpr float odd_ones[] = {NAN, INFINITY, -INFINITY};
        const int64_t reach = precision == Precision::f16 ? 4 : 12;
        const int64_t kind = between(0, 3);
        std::vector<float> drawn = x.to_vector<float>();
        const int64_t count = std::ssize(drawn);
        for (int64_t i = 0; i < count; ++i) {
            if (kind == 0 || kind == 1) {
                drawn[i] = (kind == 0 ? chance(30) : i / 24 % 3 == 0) ? drawn[i] : 0;
            } else if (kind == 2) {
                drawn[i] = std::ldexp(drawn[i], static_cast<int>(between(-3 * reach, reach)));
            } else if (chance(count / 2 + 1)) {
                drawn[i] = odd_ones[between(0, 2)];
            }
        }
        return Tensor::from(cpu_, x.shape(), drawn);
    }

    Tensor step(const Tensor& x) {
        constexpr Tensor (Generator::* steps[])(const Tensor&){
            &Generator::activate,  &Generator::activate, &Generator::combine,
            &Generator::combine,   &Generator::convolve, &Generator::convolve,
            &Generator::multiply,  &Generator::pool,     &Generator::reduce,
            &Generator::normalise, &Generator::attend,   &Generator::move,
            &Generator::select,    &Generator::quantise, &Generator::mask_scores,
            &Generator::filter};
        earlier_.push_back(x);
        return (this->*steps[between(0, std::ssize(steps) - 1)])(x);
    }

private:
    Tensor weights(const Shape& shape, int64_t terms) {
        return values(shape, 1.7 / std::sqrt(static_cast<double>(terms)));
    }

    Tensor activate(const Tensor& x) {
        using X = const Tensor&;
        constexpr Tensor (*functions[])(X){relu,
                                           sigmoid,
                                           tanh,
                                           gelu,
                                           gelu_tanh,
                                           silu,
                                           hard_swish,
                                           softplus,
                                           erf,
                                           abs,
                                           sin,
                                           atan,
                                           floor,
                                           round,
                                           sign,
                                           [](X y) { return clip(y, -0.5, 0.75); },
                                           [](X y) { return leaky_relu(y); },
                                           [](X y) { return elu(y); },
                                           [](X y) { return exp(-abs(y)); },
                                           [](X y) { return log(abs(y) + 0.01); },
                                           [](X y) { return sqrt(abs(y)); },
                                           [](X y) { return power(abs(y), 0.7); }};
        return functions[between(0, std::ssize(functions) - 1)](x);
    }

    Tensor combine(const Tensor& x) {
        Shape shape = x.shape();
        for (int axis = 0; axis < shape.rank(); ++axis) {
            shape[axis] = chance(2) ? 1 : shape[axis];
        }
        const Tensor& old = earlier_[between(0, std::ssize(earlier_) - 1)];
        const Tensor other = old.shape() == x.shape() && chance(2) ? old : values(shape);
        const std::array results{x + other,         other - x,
                                 x * tanh(other),   x / (abs(other) + 0.5),
                                 maximum(x, other), where(less(x, other), -x, other)};
        return results[between(0, std::ssize(results) - 1)];
    }

    ConvOptions window(const Shape& images, Shape& kernel) {
        ConvOptions options{.pads = {0, 0, 0, 0}};
        for (int axis = 0; axis < 2; ++axis) {
            kernel.push_back(chance(3) ? 1 : between(2, 5));
            options.strides.push_back(chance(3) ? 2 : 1);
            options.dilations.push_back(chance(6) ? 2 : 1);
            const int64_t reach = (kernel[-1] - 1) * options.dilations[axis];
            const bool padded = chance(2) || reach >= images[2 + axis];
            options.pads[axis] = padded ? reach / 2 : 0;
            options.pads[2 + axis] = padded ? reach - reach / 2 : 0;
        }
        return options;
    }

    Tensor convolve(const Tensor& x) {
        const int64_t channels = x.shape()[1];
        const int64_t groups = chance(4) ? channels : channels % 2 == 0 && chance(4) ? 2 : 1;
        Shape filter{groups == channels && groups > 1 ? groups : groups * extent(),
                     channels / groups};
        ConvOptions options = window(x.shape(), filter);
        options.groups = groups;
        const Tensor bias = values({filter[0]});
        return conv(x, weights(filter, filter.count() / filter[0]), bias, options);
    }

    /// A convolution that Winograd's method may take, and then what may be folded into it.
    Tensor filter(const Tensor& x) {
        const int64_t channels = x.shape()[1];
        if (chance(4)) {
            const Shape kernel{channels, extent(), between(1, 4), between(1, 4)};
            return conv_transpose(x, weights(kernel, 2 * channels), {},
                                  {.strides = {between(1, 2), 1}});
        }
        const Shape kernel{8 * between(4, 6), channels, 3, 3};
        const Tensor y = conv(x, weights(kernel, 9 * channels), {}, {.pads = {1, 1, 1, 1}});
        const Tensor factors = values({kernel[0], 1, 1});
        return chance(2) ? y : y * relu(factors) + factors;
    }

    /// Attention as exporters spell it out.
    Tensor mask_scores(const Tensor& x) {
        constexpr float fills[] = {-INFINITY, -3e38F, -1e4F};
        const int64_t tokens = x.shape()[2];
        Tensor scores = matmul(tanh(x), transpose(x, {0, 1, 3, 2})) / x.shape()[3];
        for (int64_t masks = between(1, 2); masks > 0; --masks) {
            const Tensor keep = greater(values({chance(2) ? 1 : tokens, tokens}), -0.5);
            const Tensor fill = Tensor::full(cpu_, {}, fills[between(0, 2)]);
            scores = chance(2) ? where(keep, scores, fill) : scores + where(keep, 0, fill);
        }
        const Tensor shares = softmax(scores);
        return matmul(chance(2) ? shares : where(not_equal(shares, shares), 0, shares), x);
    }

    Tensor multiply(const Tensor& x) {
        const int64_t terms = x.shape()[3];
        if (chance(4)) {
            return matmul(tanh(x), transpose(x, {0, 1, 3, 2})) / terms;
        }
        return matmul(x, weights({chance(4) ? x.shape()[1] : 1, terms, extent()}, terms));
    }

    Tensor pool(const Tensor& x) {
        Shape kernel;
        const ConvOptions like = window(x.shape(), kernel);
        PoolOptions options{{kernel[0], kernel[1]},
                            like.strides,
                            {kernel[0] / 2, kernel[1] / 2, kernel[0] / 2, kernel[1] / 2},
                            {},
                            chance(3),
                            chance(2)};
        return chance(2) ? max_pool(x, options) : average_pool(x, options);
    }

    Tensor reduce(const Tensor& x) {
        const int64_t axis = between(0, 3);
        const int64_t length = x.shape()[static_cast<int>(axis)];
        const std::array results{mean(x, {axis}, true),         mean(x, {2, 3}, true),
                                 sum(x, {axis}, true) / length, max(x, {axis}, true),
                                 min(x, {axis}, true),          cumsum(x, axis) / length};
        const Tensor& result = results[between(0, std::ssize(results) - 1)];
        return chance(2) ? x - result : result;
    }

    Tensor normalise(const Tensor& x) {
        const Tensor scale = values({x.shape()[3]});
        const Tensor shift = values({x.shape()[1]});
        const std::array results{
            softmax(x, between(1, 3)),      log_softmax(x),
            layer_norm(x, scale, scale),    rms_norm(x, scale),
            group_norm(x, 1, shift, shift), batch_norm(x, shift, shift, shift, abs(shift) + 0.5)};
        return results[between(0, std::ssize(results) - 1)];
    }

    Tensor attend(const Tensor& x) {
        const Shape& shape = x.shape();
        const Tensor keys =
            chance(2) ? x : values({shape[0], chance(2) ? 1 : shape[1], between(1, 140), shape[3]});
        std::optional<Tensor> mask =
            chance(2) ? std::optional(values({shape[2], keys.shape()[2]}, 5)) : std::nullopt;
        mask = mask && chance(2) ? greater(*mask, 0) : mask;
        return attention(x, keys, tanh(keys), mask, {.causal = chance(3)});
    }

    Tensor move(const Tensor& x) {
        const Shape& shape = x.shape();
        const auto axis = static_cast<int>(between(1, 3));
        Shape resized = shape;
        resized[axis] = extent();
        const std::array results{
            transpose(x, {0, 2, 1, 3}),
            transpose(x, {0, 3, 2, 1}),
            reshape(x, {shape[0], shape[2], shape[3], shape[1]}),
            slice(x, {{axis, between(0, shape[axis] - 1), {}, between(1, 2)}}),
            concat({x, -x}, axis),
            pad(x, {0, 0, 1, 2, 0, 1, 0, 3}, static_cast<PadMode>(between(0, 3))),
            resize(x, resized, {static_cast<Interpolation>(between(0, 2))})};
        return results[between(0, std::ssize(results) - 1)];
    }

    Tensor select(const Tensor& x) {
        const auto axis = static_cast<int>(between(1, 3));
        const auto length = static_cast<double>(x.shape()[axis]);
        const Tensor indices = cast(values({extent()}, length), DType::i32);
        const Tensor places = cast(values(x.shape(), length), DType::i64);
        const std::array results{take(x, indices, axis),
                                 top_k(x, between(1, x.shape()[axis]), axis).values,
                                 take_along_axis(x, places, axis),
                                 put_along_axis(x, places, x, axis, Accumulate::add),
                                 cast(argmax(x, axis, true), DType::f32) / length,
                                 cast(cast(x * 50, DType::i16) * 3 ^ 21, DType::f32) / 150};
        return results[between(0, std::ssize(results) - 1)];
    }

    Tensor quantise(const Tensor& x) {
        const Tensor scale = Tensor::full(cpu_, {}, 0.013);
        const Tensor zero =
            chance(2) ? Tensor::full(cpu_, {DType::u8}, 119) : Tensor::full(cpu_, {DType::i8}, 0);
        const bool convolves = chance(2);
        Shape filter = convolves ? Shape{extent(), x.shape()[1]} : Shape{x.shape()[3], extent()};
        const ConvOptions options = convolves ? window(x.shape(), filter) : ConvOptions{};
        const Tensor bytes = cast(values(filter, 127), DType::i8);
        const Tensor sums = convolves
                                ? conv_integer(quantize(x, scale, zero), bytes, zero, {}, options)
                                : matmul_integer(quantize(x, scale, zero), bytes, zero);
        const auto terms = static_cast<double>(convolves ? filter.count() / filter[0] : filter[0]);
        return dequantize(quantize(cast(sums, DType::f32) * (2e-4 / std::sqrt(terms)), scale, zero),
                          scale, zero);
    }

    std::mt19937_64 engine_;
    Device cpu_ = Device::open("cpu", {.threads = 1});
    std::vector<Tensor> earlier_;
};

}  // namespace

RandomModel random_model(std::uint64_t seed) {
    Generator generator(seed);
    const Precision precision = generator.chance(3)   ? Precision::f16
                                : generator.chance(6) ? Precision::bf16
                                                      : Precision::f32;
    const Tensor input = generator.values(
        {generator.between(1, 3), generator.extent(), generator.between(1, 20), generator.extent()},
        2);
    const auto network = [&](std::vector<Tensor> x) {
        for (int64_t steps = generator.between(1, 6); steps > 0; --steps) {
            x[0] = generator.step(x[0]);
        }
        return x;
    };
    const Model model = Model::trace(network, {input.type()});
    return {model, generator.chance(2) ? generator.awkward(input, precision) : input, precision};
}

}  // namespace tandem::test
