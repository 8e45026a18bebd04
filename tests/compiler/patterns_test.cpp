// Each pattern, spelled out as exporters write it, fused against unfused.
#include "support/fixtures.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

TANDEM_ON_EACH_BACKEND(Patterns);

Tensor spelled_layer_norm(const Tensor& x, int64_t axis) {
    const Tensor centred = x - mean(x, {axis}, true);
    return centred / sqrt(mean(centred * centred, {axis}, true) + 1e-5);
}

Tensor heads_of(const Tensor& tokens, int64_t heads) {
    return transpose(reshape(tokens, {tokens.shape()[0], tokens.shape()[1], heads, -1}),
                     {0, 2, 1, 3});
}

Tensor tokens_of(const Tensor& heads) {
    return reshape(transpose(heads, {0, 2, 1, 3}), {heads.shape()[0], heads.shape()[2], -1});
}

const Shape tokens{2, 7, 24};

TEST_P(Patterns, LayerNormTakesItsScaleAndBias) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {spelled_layer_norm(x, -1) * constant({24}) + constant({24})};
    };
    EXPECT_THAT(checked_steps(device(), tokens, function), ElementsAre("layer_norm"));
}

TEST_P(Patterns, RmsNormByDivisionOrByReciprocal) {
    const auto function = [](const Tensor& x) -> Tensors {
        const auto root = [&](double epsilon) { return sqrt(mean(x * x, {-1}, true) + epsilon); };
        return {constant({24}) * (x * (1 / root(1e-6))), x / root(0.5)};
    };
    EXPECT_THAT(checked_steps(device(), tokens, function), ElementsAre("rms_norm", "rms_norm"));
}

TEST(Recognition, ANormAcrossChannelsStaysChannelsLast) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {
            conv(spelled_layer_norm(conv(x, constant({8, 4, 1, 1})), 1), constant({8, 8, 1, 1}))};
    };
    EXPECT_THAT(checked_steps(cpu_device(), {2, 4, 5, 6}, function),
                ElementsAre("transpose", "conv", "layer_norm", "conv", "transpose"));
}

TEST(Recognition, AGroupNormStaysChannelsLast) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor y =
            group_norm(conv(x, constant({8, 4, 1, 1})), 2, constant({8}), constant({8}));
        return {conv(silu(y), constant({8, 8, 1, 1}))};
    };
    EXPECT_THAT(
        checked_steps(cpu_device(), {2, 4, 5, 6}, function),
        ElementsAre("transpose", "conv", "group_norm+multiply+add+silu", "conv", "transpose"));
}

TEST(Recognition, AttentionInWindowsTakesTheirMasks) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor scores = matmul(x, transpose(x, {0, 1, 3, 2}));
        const Tensor masked = reshape(scores, {2, 4, 3, 9, 9}) + constant({4, 1, 9, 9});
        return {matmul(softmax(reshape(masked, scores.shape())), x)};
    };
    EXPECT_THAT(checked_steps(cpu_device(), {8, 3, 9, 16}, function), ElementsAre("attention"));
}

TEST(Recognition, AttentionAcrossChannelsStaysProducts) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {matmul(softmax(matmul(x, transpose(x, {0, 1, 3, 2})) / 64), x)};
    };
    EXPECT_THAT(checked_steps(cpu_device(), {1, 3, 8, 784}, function),
                ElementsAre("matmul+divide", "softmax", "matmul"));
}

/// The half of a transformer's layer that takes each token alone.
Tensor feed_forward(const Tensor& x) {
    const Tensor hidden = gelu(matmul(layer_norm(x), constant({24, 40})) + constant({40}));
    return layer_norm(x + matmul(hidden, constant({40, 24})) * 0.5);
}

/// The most elements that a product makes.
int64_t largest_product(const Device& device, const std::function<Tensors(Tensor)>& function) {
    // The rule is the same for every device, and OpenCL would build dozens of programs.
    checked_steps(full_run() ? device : cpu_device(), tokens, function);
    const auto traced = [&](const Tensors& in) { return function(in[0]); };
    const Plan plan = Model::trace(traced, {{DType::f32, tokens}}).compile(device);
    int64_t largest = 0;
    for (const StepInfo& step : plan.prepare({tokens}).steps) {
        const bool multiplies = std::ranges::count(step.operators, "matmul") > 0;
        largest = std::max(largest, multiplies ? step.output.shape.count() : 0);
    }
    return largest;
}

TEST_P(Patterns, ProductsMakeOnlyTheRowsThatAreUsed) {
    const auto part_of = [](const std::vector<Range>& ranges) {
        return [=](const Tensor& x) { return Tensors{slice(feed_forward(x), ranges)}; };
    };
    EXPECT_EQ(largest_product(device(), part_of({{1, 0, 1}})), 2 * 40);
    EXPECT_EQ(largest_product(device(), part_of({{1, 6, 0, -2}})), 2 * 3 * 40);
    EXPECT_EQ(largest_product(device(), part_of({{0, 1, 2}})), 7 * 40);
    EXPECT_EQ(largest_product(device(), part_of({{2, 0, 1}})), 2 * 7 * 40);
}

TEST_P(Patterns, RowsThatAnotherStepUsesAreStillMade) {
    const auto with = [](const std::function<Tensor(Tensor)>& other) {
        return [=](const Tensor& x) {
            const Tensor y = feed_forward(x);
            return Tensors{slice(y, {{1, 0, 1}}), other(y)};
        };
    };
    const auto last = [](const Tensor& y) { return slice(y, {{1, 6, 7}}); };
    const auto first_of_centred = [](const Tensor& y) {
        return slice(y - mean(y, {1}, true), {{1, 0, 1}});
    };
    EXPECT_EQ(largest_product(device(), with(std::identity())), 2 * 7 * 40);
    EXPECT_EQ(largest_product(device(), with(last)), 2 * 7 * 40);
    EXPECT_EQ(largest_product(device(), with(first_of_centred)), 2 * 7 * 40);
}

TEST(Recognition, ANormsSharedValuesAreKept) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor centred = x - mean(x, {-1}, true);
        const Tensor bare = centred / sqrt(mean(centred * centred, {-1}, true) + 1e-5);
        return {bare * constant({24}), bare, -centred};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function),
                ElementsAre("mean", "layer_norm", "multiply", "subtract+negative"));
}

TEST(Recognition, AMeanAlongAnotherAxisIsNoCentring) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor shifted = x - mean(x, {1}, true);
        return {shifted / sqrt(mean(shifted * shifted, {2}, true) + 1e-5)};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function),
                ElementsAre("mean", "subtract", "rms_norm"));
}

TEST(Recognition, GeluInEachSpelling) {
    const auto steps_of = [](const std::function<Tensor(const Tensor&)>& f) {
        return checked_steps(cpu_device(), tokens, [&](const Tensor& x) { return Tensors{f(x)}; });
    };
    EXPECT_THAT(steps_of([](X x) { return x * (erf(x / 1.4142135) + 1) * 0.5; }),
                ElementsAre("gelu"));
    EXPECT_THAT(steps_of([](X x) { return 0.5 * x * (1 + erf(x * 0.70710678)); }),
                ElementsAre("gelu"));
    EXPECT_THAT(steps_of([](X x) { return x * (0.5 * (erf(x / 1.4142135) + 1)); }),
                ElementsAre("gelu"));
    EXPECT_THAT(steps_of([](X x) {
                    return 0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * (x * x * x))));
                }),
                ElementsAre("gelu_tanh"));
    EXPECT_THAT(
        steps_of([](X x) { return 0.5 * x * (1 + tanh(x * 0.79788456 * (1 + 0.044715 * x * x))); }),
        ElementsAre("gelu_tanh"));
    EXPECT_THAT(steps_of([](X x) { return x * (erf(x / 1.414) + 1) * 0.5; }),
                Not(Contains("gelu")));
    EXPECT_THAT(steps_of([](X x) { return abs(x) * (erf(x / 1.4142135) + 1) * 0.5; }),
                Not(Contains("gelu")));
}

TEST(Recognition, GelusSharedValuesAreKept) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor curve = erf(x / 1.4142135);
        return {x * (curve + 1) * 0.5, curve};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function), ElementsAre("divide+erf", "gelu"));
}

TEST_P(Patterns, AttentionTakesItsScaleMaskAndTransposes) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor keys = transpose(reshape(-x, {2, 7, 3, 8}), {0, 2, 3, 1});
        const Tensor scores = matmul(heads_of(x, 3), keys) / 3 + constant({2, 1, 1, 7});
        return {tokens_of(matmul(softmax(scores), heads_of(abs(x), 3)))};
    };
    EXPECT_THAT(checked_steps(device(), tokens, function),
                ElementsAre("negative", "abs", "attention"));
}

TEST_P(Patterns, ScaledDotProductAttentionWithSharedHeadsAndARowThatSeesNothing) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor shared = heads_of(slice(x, {{2, 0, 12}}), 2);
        const Tensor repeated =
            reshape(broadcast_to(reshape(shared, {2, 2, 1, 7, 6}), {2, 2, 2, 7, 6}), {2, 4, 7, 6});
        const Tensor keys =
            reshape(transpose(reshape(repeated, {8, 7, 6}), {0, 2, 1}), {2, 4, 6, 7});
        const Tensor mask = pad(constant({6, 7}), {1, 0, 0, 0}, PadMode::constant, -INFINITY);
        const Tensor weights = softmax(matmul(heads_of(x, 4) * 0.6, keys * 0.6) + mask);
        return {tokens_of(matmul(where(not_equal(weights, weights), 0, weights), repeated))};
    };
    EXPECT_THAT(checked_steps(device(), tokens, function), ElementsAre("attention"));
}

TEST(Recognition, AttentionAsBatchedProductsWithAChosenMask) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor seen = greater(constant({7, 7}), -0.5);
        return {matmul(softmax(where(seen, matmul(x, transpose(x, {0, 2, 1})), -3.4e38)), x)};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function), ElementsAre("attention"));
}

TEST(Recognition, ARowThatTwoChosenMasksHideStaysEven) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor rows = greater(constant({7, 1}), 0);
        const Tensor once = where(rows, matmul(x, transpose(x, {0, 2, 1})), -3.4e38);
        return {matmul(softmax(where(~rows, -3.4e38, once)), x)};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function), ElementsAre("attention"));
}

TEST(Recognition, AttentionWhoseWeightsAreNeededStaysApart) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor weights = softmax(matmul(x, transpose(x, {0, 2, 1})) * 0.2);
        return {matmul(weights, x), weights};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function),
                ElementsAre("matmul+multiply", "softmax", "matmul"));
}

TEST(Recognition, AttentionsSharedOutputKeepsItsOrder) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor y = attention(heads_of(x, 3), heads_of(x, 3), heads_of(x, 3));
        return {tokens_of(y), y};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function),
                ElementsAre("attention", "transpose"));
}

Tensor linear(const Tensor& x, int64_t outputs) {
    return matmul(x, constant({x.shape()[-1], outputs}) * 0.3) + constant({outputs});
}

TEST_P(Patterns, ThreeProjectionsBecomeOneUnlessOneIsNeeded) {
    const auto attend = [](bool keep_keys) {
        return [=](const Tensor& x) -> Tensors {
            const Tensor keys = heads_of(matmul(x, constant({24, 8})), 1);
            const Tensor y =
                tokens_of(attention(heads_of(linear(x, 24), 3), keys, heads_of(linear(x, 16), 1)));
            return keep_keys ? Tensors{y, keys} : Tensors{y};
        };
    };
    EXPECT_THAT(checked_steps(device(), tokens, attend(false)),
                ElementsAre("matmul+add", "attention"));
    EXPECT_EQ(checked_steps(device(), tokens, attend(true)).size(), 4);
}

TEST_P(Patterns, MultiheadAttentionWithTheTokensFirstCopiesNothing) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor packed =
            transpose(reshape(linear(transpose(x, {1, 0, 2}), 72), {7, 2, 3, 24}), {2, 0, 1, 3});
        const auto heads = [&](int64_t which) {
            return reshape(
                transpose(reshape(slice(packed, {{0, which, which + 1}}), {7, 6, 8}), {1, 0, 2}),
                {2, 3, 7, 8});
        };
        const Tensor mixed =
            reshape(transpose(attention(heads(0), heads(1), heads(2)), {2, 0, 1, 3}), {14, 24});
        return {transpose(reshape(linear(mixed, 24), {7, 2, 24}), {1, 0, 2}) + x};
    };
    EXPECT_THAT(checked_steps(device(), tokens, function),
                ElementsAre("matmul+add", "attention", "matmul+add+add"));
}

TEST_P(Patterns, HeadsThatAreNoViewAreCopied) {
    const auto function = [](const Tensor& x) -> Tensors {
        const auto heads = [&](const Range& range) { return heads_of(slice(x, {range}), 2); };
        return {attention(heads({2, 1, 9}), heads({2, 0, 16, 2}), heads({.axis = 1, .step = -1}))};
    };
    EXPECT_EQ(std::ranges::count(checked_steps(device(), tokens, function), "slice"), 3);
}

TEST_P(Patterns, ElementwiseChainsAreOneStep) {
    for (const Shape& shape : {Shape{3, 50, 24}, Shape{2, 2051}, Shape{2, 3, 2, 3, 8}}) {
        const auto function = [&](const Tensor& x) -> Tensors {
            Shape alternate = shape;
            for (int axis = shape.rank() - 2; axis >= 0; axis -= 2) {
                alternate[axis] = 1;
            }
            const Tensor shared = relu(x * constant(alternate) + constant({shape[-1]}));
            return {2 - tanh(shared) * x, shared};
        };
        EXPECT_THAT(checked_steps(device(), shape, function),
                    ElementsAre("multiply+add+relu", "tanh+multiply+subtract"));
    }
}

TEST(Copies, TransposesCancelAcrossReshapes) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor image = reshape(transpose(x, {0, 2, 1}), {2, 24, 2, 3});
        return {
            relu(transpose(reshape(conv(image, constant({8, 24, 1, 1})), {2, 8, 6}), {0, 2, 1}))};
    };
    EXPECT_THAT(checked_steps(cpu_device(), {2, 6, 24}, function), ElementsAre("conv+relu"));
}

TEST(Copies, EveryReshapeOfATranspositionKeepsItsValues) {
    for (const Axes& axes :
         {Axes{2, 0, 1, 3}, Axes{3, 1, 2, 0}, Axes{0, 3, 2, 1}, Axes{1, 2, 3, 0}}) {
        for (const Shape& shape : {Shape{4, 36}, Shape{6, 1, 24}, Shape{2, 2, 6, 6},
                                   Shape{3, 2, 2, 12, 1}, Shape{144}}) {
            checked_steps(cpu_device(), {4, 1, 6, 6}, [&](const Tensor& x) {
                return Tensors{reshape(transpose(x, axes), shape)};
            });
        }
    }
}

TEST(Copies, WhatChangesNothingIsDroppedUnlessItIsAnOutput) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor wide = broadcast_to(slice(slice(x, {{1, 1, 6, 2}}), {{1, 1, 2}}), tokens);
        const Tensor shared = broadcast_to(mean(x, {0}, true), tokens);
        return {concat({slice(x, {{1, 0, 0}}), x * 1}, 1) + exp(wide) * shared, shared};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function),
                ElementsAre("slice", "mean", "broadcast_to", "exp", "multiply+add"));
}

TEST(Copies, EqualWorkIsDoneOnce) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor other = tanh(x + 3);
        return {tanh(x + 2) * tanh(x + 2) + other};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function),
                ElementsAre("add+tanh", "add+tanh", "multiply+add"));
}

TEST_P(Patterns, AnEpilogueReachesAcrossAReshape) {
    const auto function = [](const Tensor& x) -> Tensors {
        const auto product = [&] { return matmul(reshape(x, {14, 24}), constant({24, 24})); };
        const Tensor shared = product();
        return {gelu(reshape(product(), tokens)) + x,
                reshape(product(), {14, 2, 12}) + constant({12}), relu(reshape(shared, tokens)),
                shared};
    };
    EXPECT_THAT(checked_steps(device(), tokens, function),
                ElementsAre("matmul", "matmul+gelu+add", "matmul", "add", "relu"));
}

TEST_P(Patterns, IntegersStayIntegersThroughPoolingAndProducts) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor scale = Tensor::full(cpu_device(), {}, 0x1p-7);
        const Tensor zero = Tensor::full(cpu_device(), {DType::u8}, 128);
        const Tensor pooled =
            max_pool(dequantize(quantize(x, scale, zero), scale, zero), {.kernel = {2, 2}});
        const auto real = [&] {
            return cast(conv_integer(quantize(pooled, scale, zero),
                                     constant({8, 4, 1, 1}, DType::i8), zero),
                        DType::f32) *
                   0x1p-14;
        };
        const Tensor shared = real();
        return {quantize(relu(real()), scale, zero), quantize(shared, scale, zero), shared};
    };
    const auto steps = checked_steps(device(), {1, 4, 5, 5}, function);
    EXPECT_THAT(steps, Not(Contains("dequantize")));
    EXPECT_THAT(steps, Contains("conv+cast+multiply+relu+quantize"));
    EXPECT_THAT(steps, Contains("conv+cast+multiply"));
}

TEST_P(Patterns, F16KeepsMasksSumsAndSquaresInF32) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor y =
            layer_norm(matmul(x, constant({24, 24})) * 900, constant({24}), constant({24}));
        const Tensor mask =
            cast(less(slice(x, {{1, 0, 1}, {2, 0, 7}}), -0.5), DType::f32) * -3.4e38;
        const Tensor z =
            matmul(softmax(matmul(y, transpose(y, {0, 2, 1})) * 0.1 + reshape(mask, {2, 1, 7})),
                   y) *
            1000;
        return {sum(z * z, {2}), y};
    };
    const auto steps = checked_steps(device(), tokens, function, Precision::f16);
    EXPECT_THAT(steps, ::testing::IsSupersetOf({"matmul+multiply f16", "layer_norm f16",
                                                "attention f16", "multiply", "sum"}));
}

TEST(Precision, ATinyBiasIsStoredIn16Bits) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {matmul(x, constant({24, 8})) + constant({8}) * 1e-6};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function, Precision::f16),
                Contains("matmul+add f16"));
}

TEST(Precision, WeightsOutsideTheRangeOfF16StayF32) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {matmul(x, constant({24, 8}) * 1e6), matmul(x, constant({24, 8}) * 1e-9)};
    };
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function, Precision::f16),
                ElementsAre("matmul", "matmul"));
    EXPECT_THAT(checked_steps(cpu_device(), tokens, function, Precision::bf16),
                ElementsAre("cast bf16", "matmul bf16", "cast", "matmul bf16", "cast"));
}

}  // namespace
}  // namespace tandem::test
