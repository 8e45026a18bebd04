// What the conformance cases leave open: which kernel the CPU takes, and how exact it is.
#include <cmath>
#include <random>

#include "gemm.hpp"
#include "support/fixtures.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

Plan planned(const Device& device, const Shape& shape, const std::function<Tensor(Tensor)>& layer) {
    return Model::trace([&](const Tensors& x) { return Tensors{layer(x[0])}; },
                        {{DType::f32, shape}})
        .compile(device);
}

std::function<Tensor(Tensor)> three_by_three(int64_t inputs, int64_t outputs) {
    return [weights = constant({outputs, inputs, 3, 3})](const Tensor& x) {
        return conv(x, weights, {}, {.pads = {1, 1, 1, 1}, .layout = Layout::channels_last});
    };
}

/// Small whole numbers, whose sums are exact.
Tensor whole(const Shape& shape) { return round(constant(shape) * 4); }

/// Products in f64 have plain loops of their own.
Tensor wide(const Tensor& x) { return cast(x, DType::f64); }

TEST(CpuWinograd, PassesTheCheckBesideLargeValuesAndNumbersThatAreNot) {
    const Shape shape{2, 19, 22, 70};
    const Plan plan = planned(cpu_device(), shape, three_by_three(70, 41));
    EXPECT_THAT(plan.prepare({shape}).steps.at(0).kernel, HasSubstr("winograd"));
    for (const float odd_one : {1.0F, 1e6F, 3e38F, -INFINITY, NAN}) {
        for (const int64_t pixel : {0, 21, 22 * 4 + 3, 22 * 7 + 8, 2 * 19 * 22 - 1}) {
            std::vector<float> values(shape.count());
            values[pixel * 70 + 69] = odd_one;
            EXPECT_TRUE(check(plan, {Tensor::from(cpu_device(), shape, values)}).passed)
                << odd_one << " at " << pixel;
        }
    }
}

/// Up to eight tiles have their filters transformed in registers.
TEST(CpuWinograd, FewTilesPassTheCheckOnEachInstructionSet) {
    const auto layer = three_by_three(230, 201);
    for (const std::string& isa : cpu_device().info().features) {
        const Device device = Device::open("cpu", {.cpu_isa = isa});
        for (const int64_t width : {20, 24, 28, 32}) {
            const Shape shape{1, 4, width, 230};
            const Plan plan = planned(device, shape, layer);
            EXPECT_THAT(plan.prepare({shape}).steps.at(0).kernel, HasSubstr("winograd"));
            for (const float odd_one : {1.0F, 1e6F, NAN}) {
                std::vector<float> values = constant(shape).to_vector<float>();
                values[shape.count() - 1] = odd_one;
                EXPECT_TRUE(check(plan, {Tensor::from(device, shape, values)}).passed)
                    << odd_one << " in a width of " << width << " on " << isa;
            }
        }
    }
}

TEST(CpuWinograd, TheNumberOfThreadsChangesNoBit) {
    const Tensor x = constant({3, 30, 29, 48});
    const auto layer = three_by_three(48, 48);
    const auto result = [&](int threads) {
        return planned(Device::open("cpu", {.threads = threads}), x.shape(), layer)
            .run({x})[0]
            .to_vector<float>();
    };
    EXPECT_TRUE(result(1) == result(0));
}

/// With more threads than panels, each takes some of a panel's vectors. The outlier makes the guard
/// reject tiles.
TEST(CpuWinograd, SlicesOfAPanelGiveTheSameBits) {
    const Shape shape{1, 13, 14, 150};
    std::vector<float> values = constant(shape).to_vector<float>();
    values[shape.count() / 2] = 1e6F;
    const Tensor x = Tensor::from(cpu_device(), shape, values);
    const auto layer = three_by_three(150, 59);
    const auto result = [&](int threads) {
        const Plan plan = planned(Device::open("cpu", {.threads = threads}), shape, layer);
        EXPECT_THAT(plan.prepare({shape}).steps.at(0).kernel, HasSubstr("winograd"));
        EXPECT_TRUE(check(plan, {x}).passed);
        return plan.run({x})[0].to_vector<float>();
    };
    EXPECT_TRUE(result(1) == result(0));
}

/// The largest bytes make the sums along the way wrap round. An eager call adds plain products.
TEST(CpuWinograd, IsExactFor8BitIntegers) {
    struct Layer {
        Shape x;
        int64_t outputs;
        int64_t pad;
        DType dtype;
        bool extreme = false;
    };
    for (const Layer& one :
         {Layer{{2, 13, 11, 40}, 36, 1, DType::i8}, Layer{{1, 13, 131, 32}, 200, 0, DType::u8},
          Layer{{1, 10, 10, 912}, 32, 2, DType::u8, true}}) {
        const auto bytes = [&](const Shape& shape) {
            return one.extreme ? Tensor::full(cpu_device(), {one.dtype, shape}, 255)
                               : constant(shape, one.dtype);
        };
        for (const std::string& isa : cpu_device().info().features) {
            const Device device = Device::open("cpu", {.cpu_isa = isa});
            const Tensor x = bytes(one.x).to(device);
            const Tensor weights = bytes({one.outputs, one.x[3], 3, 3}).to(device);
            const Tensor zero = Tensor::full(device, {one.dtype, {}}, 3);
            const auto layer = [&](const Tensors& in) {
                const ConvOptions options{.pads = {one.pad, 1, 0, one.pad},
                                          .layout = Layout::channels_last};
                const Tensor sums = conv_integer(in[0], weights, zero, {}, options);
                const Tensor reals =
                    relu(cast(conv_integer(in[0], weights, {}, {}, options), DType::f32) * 0x1p-12);
                return Tensors{
                    sums, cast(quantize(reals, Tensor::full(device, {}, 2), zero), DType::i32)};
            };
            const Plan plan = Model::trace(layer, {x.type()}).compile(device);
            // A unit that takes the bytes as they are is faster.
            const bool has_unit = isa != device.info().target && one.dtype == DType::i8;
            EXPECT_EQ(
                plan.prepare({one.x}).steps.at(0).kernel.find("winograd") == std::string::npos,
                has_unit);
            for (size_t i = 0; i < 2; ++i) {
                EXPECT_TRUE(plan.run({x})[i].to_vector<int>() == layer({x})[i].to_vector<int>())
                    << isa << " " << to_string(one.x);
            }
        }
    }
}

/// With one thread, the tensor in the middle is larger than any second cache.
TEST(CpuConvPair, GivesTheBitsOfItsTwoConvolutions) {
    const Device device = Device::open("cpu", {.threads = 1});
    const Tensor x = constant({3, 95, 91, 5}).to(device);
    const Tensor wide = constant({85, 5, 1, 1}).to(device);
    const Tensor bias = constant({85}).to(device);
    for (const auto& [side, stride, dilation, pad] : std::vector<std::array<int64_t, 4>>{
             {3, 1, 1, 1}, {3, 2, 1, 0}, {5, 2, 3, 14}, {1, 3, 1, 2}}) {
        const Tensor filters = constant({85, 1, side, side}).to(device);
        const ConvOptions options{.strides = {stride, stride},
                                  .pads = {pad, pad, pad, 1},
                                  .dilations = {dilation, 1},
                                  .groups = 85,
                                  .layout = Layout::channels_last};
        const auto layers = [&, smooth = stride == 2](const Tensors& in) {
            const Tensor middle = conv(in[0], wide, bias, {.layout = Layout::channels_last});
            return Tensors{
                tanh(conv(smooth ? silu(middle) : relu(middle), filters, bias, options)) * bias};
        };
        const Plan plan = Model::trace(layers, {x.type()}).compile(device);
        EXPECT_THAT(plan.prepare({x.shape()}).steps.at(0).operators,
                    ::testing::ElementsAre("conv_pair", "tanh", "multiply"));
        EXPECT_TRUE(plan.run({x})[0].to_vector<float>() == layers({x})[0].to_vector<float>())
            << side;
        EXPECT_TRUE(check(plan, {x}).passed);
    }
}

/// The images have more channels than one KC, whose end lies within a part.
TEST(CpuOperands, APointwiseConvolutionLoadsThroughTheStepsBeforeIt) {
    const Device device = Device::open("cpu", {.threads = 2});
    const Tensor x = constant({2, 9, 13, 301}).to(device);
    const Tensor row = constant({607}).to(device);
    const Tensor weights = constant({70, 607, 1, 1}).to(device);
    const auto joined = [](const Tensor& images) {
        return concat({images, slice(images, {{3, 0, 5}}), tanh(images)}, 3);
    };
    using Steps = std::vector<std::string>;
    const std::pair<std::function<Tensor(Tensor)>, Steps> cases[] = {
        {joined, {"concat", "conv"}},
        {[&](const Tensor& images) { return relu(joined(images) * row); },
         {"concat", "multiply", "relu", "conv"}},
        {[&](const Tensor& images) { return pad(images, {0, 0, 0, 0, 0, 0, 0, 306}) - row; },
         {"subtract", "conv"}}};
    for (const auto& [before, steps] : cases) {
        const auto layers = [&, before = before](const Tensor& images) {
            return conv(before(images), weights, {}, {.layout = Layout::channels_last});
        };
        const Plan plan = planned(device, x.shape(), layers);
        EXPECT_EQ(plan.prepare({x.shape()}).steps.back().operators, steps);
        EXPECT_TRUE(plan.run({x})[0].to_vector<float>() == layers(x).to_vector<float>());
        EXPECT_TRUE(check(plan, {x}).passed);
    }
}

/// One pass does the scale, the shifts and the clip, and rounds as the separate operators do.
TEST(CpuOperands, AConcatenationAndTheStepsAfterItGiveTheirBits) {
    std::vector<float> values = constant({3, 7, 21}).to_vector<float>();
    std::ranges::copy(std::array{-0.0F, 0.0F, INFINITY, -INFINITY, 1e-42F}, values.begin());
    const Tensor x = Tensor::from(cpu_device(), {3, 7, 21}, values);
    const Tensor mean = constant({42});
    const Tensor scale = exp(mean);
    const std::function<Tensor(Tensor)> chains[] = {
        [&](const Tensor& y) { return clip((y - mean) * scale + mean, -0.5, 2); },
        [&](const Tensor& y) { return relu(scale * y); },
        [&](const Tensor& y) { return (mean - y) * 3; },
        [&](const Tensor& y) { return (y + mean) * scale - mean + scale; }};
    for (const auto& chain : chains) {
        const auto layers = [&](const Tensor& half) { return chain(concat({half, half}, 2)); };
        const Tensor weights = constant({4, 42, 1});
        const auto with_a_convolution = [&](const Tensors& in) {
            const Tensor y = layers(in[0]);
            return Tensors{y, conv(y, weights, {}, {.layout = Layout::channels_last})};
        };
        const Plan plan = Model::trace(with_a_convolution, {x.type()}).compile(cpu_device());
        EXPECT_EQ(plan.prepare({x.shape()}).steps.size(), 2);
        const auto bits = [](const Tensor& y) {
            std::vector<std::byte> bytes(y.type().bytes());
            y.read_bytes(bytes);
            return bytes;
        };
        EXPECT_TRUE(bits(plan.run({x})[0]) == bits(layers(x)));
    }
}

/// A plan leaves out the taps that are in the padding, unless a weight is not finite.
TEST(CpuProducts, DilatedTapsInThePaddingAddWhatTheyWould) {
    const Tensor bias = constant({70});
    for (const auto& [batch, dilation] : {std::pair{1, 5}, {3, 7}, {1, 12}, {2, 30}}) {
        const Tensor x = constant({batch, 11, 13, 400});
        for (const float odd_one : {1.0F, INFINITY}) {
            std::vector<float> values = constant({70, 400, 3, 3}).to_vector<float>();
            values[0] = odd_one;
            const Tensor weights = Tensor::from(cpu_device(), {70, 400, 3, 3}, values);
            const auto layer = [&, apart = int64_t{dilation}](const Tensor& images) {
                return relu(conv(images, weights, bias,
                                 {.strides = {1 + apart % 2, 1},
                                  .pads = {apart, apart, apart, apart},
                                  .dilations = {apart, apart},
                                  .layout = Layout::channels_last}));
            };
            EXPECT_EQ(difference(download(planned(cpu_device(), x.shape(), layer).run({x})[0]),
                                 download(layer(x)), {}),
                      "")
                << dilation;
        }
    }
}

TEST(CpuProducts, DirectConvolutionsAreExactOnEachInstructionSet) {
    std::mt19937 random(1);
    const auto pick = [&](const std::vector<int64_t>& choices) {
        return choices[random() % choices.size()];
    };
    for (const std::string& isa : cpu_device().info().features) {
        const Device device = Device::open("cpu", {.cpu_isa = isa});
        int direct = 0;
        for (int trial = 0; trial < 60; ++trial) {
            const int64_t groups = pick({1, 1, 2, 5, 19});
            const int64_t inputs = pick({1, 2, 3, 8, 16, 37});
            const int64_t outputs = groups * pick({1, 2, 3, 4, 16, 21});
            const ConvOptions options{.strides = {pick({1, 2}), pick({1, 1, 2, 3})},
                                      .pads = {pick({0, 5}), pick({0, 1, 9}), 1, pick({0, 1, 4})},
                                      .dilations = {pick({1, 2}), pick({1, 1, 1, 2})},
                                      .groups = groups,
                                      .layout = Layout::channels_last};
            const Tensor x = whole({2, 5, pick({14, 16, 23, 61}), groups * inputs});
            const Tensor weights = whole({outputs, inputs, pick({1, 3}), pick({1, 2, 3, 3, 6, 7})});
            const Tensor bias = whole({outputs});
            const Tensor sums = conv(wide(x), wide(weights), wide(bias), options);
            const Tensor residual = whole(sums.shape());
            const Plan plan = planned(device, x.shape(), [&](const Tensor& images) {
                return relu(conv(images, weights, bias, options) + residual);
            });
            direct += plan.prepare({x.shape()}).steps.at(0).kernel == "direct" ? 1 : 0;
            EXPECT_TRUE(wide(plan.run({x})[0].to(cpu_device())).to_vector<double>() ==
                        relu(sums + wide(residual)).to_vector<double>())
                << "trial " << trial << " on " << isa;
        }
        EXPECT_GT(direct, 24) << isa;
    }
}

TEST(CpuProducts, EagerConvolutionsOfSmallImagesAreExact) {
    const Tensor bias = whole({170});
    for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
        const Tensor x = whole({2, 7, 7, 7});
        for (const int64_t side : {1, 3}) {
            const Tensor weights = whole({170, 7, side, side + side / 3});
            for (const ConvOptions& options : {ConvOptions{.layout = layout},
                                               {.strides = {2, 3},
                                                .pads = {9, 1, 0, 2},
                                                .dilations = {1, 2},
                                                .layout = layout}}) {
                EXPECT_TRUE(wide(conv(x, weights, bias, options)).to_vector<double>() ==
                            conv(wide(x), wide(weights), wide(bias), options).to_vector<double>());
            }
        }
    }
}

TEST(CpuProducts, AnInfiniteWeightOverThePaddingGivesNaN) {
    std::vector<float> values(54, 1.0F);
    values[0] = INFINITY;
    const Tensor weights = Tensor::from(cpu_device(), {2, 3, 3, 3}, values);
    for (const int64_t groups : {1, 2}) {
        const Tensor x = Tensor::full(cpu_device(), {DType::f32, {1, 3 * groups, 9, 9}}, 1);
        const Plan plan = planned(cpu_device(), x.shape(), [&](const Tensor& images) {
            return conv(images, weights, {}, {.pads = {1, 1, 1, 1}, .groups = groups});
        });
        const std::vector<float> y = plan.run({x})[0].to_vector<float>();
        EXPECT_TRUE(std::isnan(y[0]));
        EXPECT_EQ(y[10], INFINITY);
    }
}

TEST(CpuAttention, AKeyBehindAMaskChangesNoBit) {
    const Tensor queries = constant({1, 2, 40, 8});
    const Tensor keys = constant({1, 2, 150, 8});
    const Tensor values = constant({1, 2, 150, 8});
    const Tensor is_seen = greater(constant({150}), 0);
    const Tensor spoiled = where(reshape(is_seen, {150, 1}), keys, NAN);
    EXPECT_TRUE(attention(queries, spoiled, values, is_seen).to_vector<float>() ==
                attention(queries, keys, values, is_seen).to_vector<float>());
}

/// Attention in f64 is made of plain operators.
TEST(CpuAttention, AgreesWithF64ForEachWayToFillABlock) {
    for (const std::string& isa : cpu_device().info().features) {
        const Device device = Device::open("cpu", {.cpu_isa = isa});
        for (const int64_t kv_heads : {1, 2, 6}) {
            for (const int64_t count : {2, 3, 4, 11, 17, 70}) {
                const Tensors in{constant({2, 6, count, 10}), constant({2, kv_heads, 110, 10}),
                                 constant({2, kv_heads, 110, 7}), constant({6, count, 110})};
                for (const std::optional<int64_t> window : {std::optional<int64_t>(), {30}}) {
                    const auto attend = [&](const auto& as_given) {
                        const AttentionOptions options{
                            .causal = true, .past = 110 - count, .window = window};
                        return wide(attention(as_given(in[0]), as_given(in[1]), as_given(in[2]),
                                              as_given(in[3]), options)
                                        .to(cpu_device()));
                    };
                    const Tensor ours = attend([&](const Tensor& x) { return x.to(device); });
                    EXPECT_LT(max(abs(ours - attend(wide))).to_vector<double>()[0], 1e-6)
                        << count << " queries on " << kv_heads << " heads with " << isa;
                }
            }
        }
    }
}

TEST(CpuProducts, SixteenBitWeightsGiveWhatTheirWideValuesDo) {
    for (const DType dtype : {DType::f16, DType::bf16}) {
        for (const int64_t rows : {1, 40}) {
            const Tensor narrow = cast(constant({700, 75}), dtype);
            const Tensor x = cast(constant({rows, 700}), dtype);
            const auto layer = [&](const Tensors& in) { return Tensors{matmul(in[0], narrow)}; };
            const Plan plan = Model::trace(layer, {x.type()}).compile(cpu_device());
            EXPECT_EQ(cast(plan.run({x})[0], DType::f32).to_vector<float>(),
                      cast(matmul(x, narrow), DType::f32).to_vector<float>());
        }
    }
}

/// The limits are those of docs/architecture.md.
TEST(CpuFunctions, KeepTheirStatedErrors) {
    struct Function {
        const char* name;
        Tensor (*ours)(const Tensor&);
        double (*exact)(double);
        double ulps;
        bool of_argument = false;
    };
    const Function functions[] = {
        {"exp", exp, [](double x) { return std::exp(x); }, 2},
        {"tanh", tanh, [](double x) { return std::tanh(x); }, 2},
        {"erf", erf, [](double x) { return std::erf(x); }, 3},
        {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4},
        {"silu", silu, [](double x) { return x / (1 + std::exp(-x)); }, 4},
        {"gelu", gelu, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }, 4, true}};
    std::vector<float> points;
    for (int i = -60000; i < 60000; ++i) {
        points.push_back(static_cast<float>(87 * std::pow(i / 60000.0, 3)));
    }
    for (const std::string& isa : cpu_device().info().features) {
        const Tensor x =
            Tensor::from(Device::open("cpu", {.cpu_isa = isa}), {std::ssize(points)}, points);
        for (const Function& function : functions) {
            const std::vector<float> results = function.ours(x).to_vector<float>();
            double worst = 0;
            for (size_t i = 0; i < points.size(); ++i) {
                const double exact = function.exact(points[i]);
                const double unit = 0x1p-23 * std::abs(function.of_argument ? points[i] : exact);
                const double error = std::abs(results[i] - exact) / std::max(unit, 0x1p-149);
                worst = error <= worst ? worst : error;
            }
            EXPECT_LE(worst, function.ulps) << function.name << " on " << isa;
        }
    }
}

}  // namespace
}  // namespace tandem::test
