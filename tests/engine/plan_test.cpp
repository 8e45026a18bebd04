#include <fmt/ranges.h>

#include <thread>

#include "naive.hpp"
#include "support/fixtures.hpp"
#include "support/guarded.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

using ::testing::ElementsAre;

Tensor conv_3x3(const Tensor& x) {
    return conv(x, constant({8, x.shape()[1], 3, 3}), constant({8}), {.pads = {1, 1, 1, 1}});
}

const Shape images{2, 8, 6, 5};

TANDEM_ON_EACH_BACKEND(Plans);

TEST_P(Plans, BatchNormFoldsAndTheResidualAndActivationFuse) {
    const auto block = [](const Tensor& x) -> Tensors {
        const Tensor y = batch_norm(conv_3x3(x), constant({8}), constant({8}), constant({8}),
                                    abs(constant({8})) + 1);
        return {relu(conv_3x3(relu(y)) + x)};
    };
    EXPECT_THAT(checked_steps(device(), images, block),
                ElementsAre("transpose", "conv+relu", "conv+add+relu", "transpose"));
}

TEST_P(Plans, ARunPastItsLimitsThrowsAndTheNextWorks) {
    const Plan plan =
        Model::trace([](const Tensors& x) { return Tensors{max(cumsum(tile(x[0], {250}), 0))}; },
                     {{DType::f32, {4}}})
            .compile(device());
    const Tensor ones = Tensor::full(device(), {DType::f32, {4}}, 1);
    EXPECT_ERROR(out_of_memory, plan.run({ones}, {.memory_limit = 3999}), "its limit is 3999");
    int steps = 0;
    EXPECT_ERROR(cancelled, plan.run({ones}, {.cancelled = [&] { return ++steps == 2; }}),
                 "cancelled");
    EXPECT_THAT(plan.run({ones}, {.memory_limit = 13000})[0].to_vector<float>(), ElementsAre(1000));
}

TEST_P(Plans, AValueWithTwoUsersOrThatIsAnOutputIsNotAbsorbed) {
    const auto shared = [](const Tensor& x) -> Tensors {
        const Tensor y = conv_3x3(x);
        const Tensor z = conv_3x3(y * 2 + y);
        return {z, relu(z)};
    };
    EXPECT_THAT(
        checked_steps(device(), images, shared),
        ElementsAre("transpose", "conv", "multiply+add", "conv", "transpose", "relu", "transpose"));
}

TEST_P(Plans, APoolThatIsReadTwice) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor p = max_pool(x, {.kernel = {2, 2}, .strides = {2, 2}});
        return {p + relu(p)};
    };
    EXPECT_THAT(checked_steps(device(), images, function),
                ElementsAre("transpose", "max_pool", "relu+add", "transpose"));
}

TEST_P(Plans, APoolWithNoStrideKeepsItsLayout) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {max_pool(x, {.kernel = {2, 2}})};
    };
    EXPECT_THAT(checked_steps(device(), images, function), ElementsAre("max_pool"));
}

TEST_P(Plans, AConcatenationThenAProduct) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {concat({x, constant(x.shape())}, 0) * -1};
    };
    EXPECT_THAT(checked_steps(device(), {3, 416, 240}, function),
                ElementsAre("concat", "multiply"));
}

TEST_P(Plans, ChannelsStayLastBetweenConvolutions) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor y = conv_3x3(x);
        const Tensor gated = y * sigmoid(global_average_pool(y));
        const Tensor padded =
            pad(concat({gated, y}, 1), {0, 0, 1, 2, 0, 0, 0, 1}, PadMode::reflect);
        return {mean(conv_3x3(softmax(slice(padded, {{1, 2, 10}, {3, 1}}), 1)), {2, 3})};
    };
    EXPECT_THAT(checked_steps(device(), images, function),
                ElementsAre("transpose", "conv", "mean", "sigmoid", "multiply", "concat", "pad",
                            "slice", "softmax", "conv", "mean"));
}

TEST(Passes, SpelledOutActivationsBecomeOneStep) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor y = matmul(x, constant({5, 7}));
        const Tensor gate = sigmoid(x);
        return {y * sigmoid(y), hard_sigmoid(x, 1.0F / 6, 0.5F) * x, x * hard_sigmoid(x), x * gate,
                gate};
    };
    EXPECT_THAT(
        checked_steps(cpu_device(), {3, 5}, function),
        ElementsAre("sigmoid", "matmul+silu", "hard_swish", "hard_sigmoid+multiply", "multiply"));
}

TEST(Passes, ATransposedOperandBecomesAFlagAndConstantsFold) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {matmul(x, transpose(x, {0, 2, 1})) * exp(constant({3}) + 1),
                transpose(transpose(x))};
    };
    EXPECT_THAT(checked_steps(cpu_device(), {2, 3, 5}, function),
                ElementsAre("matmul+multiply", "reshape"));
}

TEST(Passes, WhatCannotFoldStaysAStep) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor column = constant({6, 1});
        return {sum(1 - conv_3x3(x) + column, {2, 3}), sum(conv_3x3(x) * INFINITY, {0, 1})};
    };
    EXPECT_THAT(checked_steps(cpu_device(), images, function),
                ElementsAre("transpose", "conv+subtract", "add", "sum", "conv+multiply",
                            "transpose", "sum"));
}

TEST(Passes, ALongChainFillsOneEpilogue) {
    const auto function = [](const Tensor& x) -> Tensors {
        Tensor y = matmul(x, constant({4, 4}));
        for (int i = 0; i < 7; ++i) {
            y = y + x;
        }
        return {y};
    };
    EXPECT_THAT(checked_steps(cpu_device(), {3, 4}, function),
                ElementsAre("matmul+add+add+add+add+add+add", "add"));
}

TEST_P(Plans, OutputsHaveMemoryOfTheirOwn) {
    Tensor weight = Tensor::from(device(), {2}, {5.0F, 6.0F});
    const auto function = [&](const Tensors& x) -> Tensors {
        const Tensor y = x[0] + weight;
        return {x[0], weight, y, y};
    };
    const Plan plan = Model::trace(function, {weight.type()}).compile(device());
    Tensor input = Tensor::from(device(), {2}, {1.0F, 2.0F});
    Tensors first = plan.run({input});
    for (Tensor* tensor : {&weight, &input, &first[1], &first[2]}) {
        tensor->write(std::array{0.0F, 0.0F});
    }
    const Tensors second = plan.run({input});
    EXPECT_THAT(first[0].to_vector<float>(), ElementsAre(1, 2));
    EXPECT_THAT(first[3].to_vector<float>(), ElementsAre(6, 8));
    EXPECT_THAT(second[1].to_vector<float>(), ElementsAre(5, 6));
}

TEST_P(Plans, ManyThreadsGetTheBitsThatOneDoes) {
    const auto function = [](const Tensors& x) -> Tensors {
        return {relu(conv_3x3(relu(conv_3x3(x[0]))))};
    };
    const Model model = Model::trace(function, {{DType::f32, {2, 8, 30, 30}}});
    const Plan plan = model.compile(device());
    const Plan alone =
        model.compile(GetParam() == "cpu" ? Device::open("cpu", {.threads = 1}) : device());
    std::vector<std::jthread> threads;
    for (int i = 0; i < 6; ++i) {
        const Tensor input = constant({2, 8, 30, 30});
        threads.emplace_back([&plan, input, expected = alone.run({input})[0].to_vector<float>()] {
            for (int run = 0; run < 20; ++run) {
                ASSERT_TRUE(plan.run({input})[0].to_vector<float>() == expected);
            }
        });
    }
}

TEST(Plan, TheArenaReusesMemory) {
    const auto chain = [](Tensors x) {
        for (int i = 0; i < 50; ++i) {
            x[0] = softmax(x[0]);
        }
        return x;
    };
    const PlanInfo info =
        Model::trace(chain, {{DType::f32, {1024}}}).compile(cpu_device()).prepare({{1024}});
    EXPECT_EQ(info.launches, 50);
    EXPECT_EQ(info.workspace_bytes, 2 * 4096);
}

TEST(Plan, ADeclinedStepRunsOnTheCpuUnlessThatIsOff) {
    const Device picky = guarded(cpu_device(), [](const Request& request) {
        if (std::holds_alternative<MatMul>(request.op)) {
            fail(ErrorCode::unsupported, "no products here");
        }
        return backend_of(cpu_device()).prepare(request);
    });
    const Array x = random({3, 4});
    const Array weights = random({4, 5});
    const auto function = [&](const Tensors& in) -> Tensors {
        return {matmul(-in[0], upload(cpu_device(), weights)) * -1};
    };
    const Model model = Model::trace(function, {{DType::f32, x.shape}});
    const Plan plan = model.compile(picky);
    EXPECT_EQ(difference(download(plan.run({upload(picky, x)})[0]), naive::matmul(x, weights),
                         {.absolute = 1e-6}),
              "");
    EXPECT_EQ(plan.prepare({x.shape}).steps[0].fallback_reason, "");
    EXPECT_EQ(plan.prepare({x.shape}).steps[1].fallback_reason, "no products here");
    EXPECT_ERROR(unsupported, model.compile(picky, {.allow_fallback = false}),
                 "matmul: no products here");
}

TEST(Plan, MisuseIsRefused) {
    Tensor escaped;
    const Model model = Model::trace(
        [&](const Tensors& x) { return Tensors{escaped = relu(x[0])}; }, {{DType::f32, {2}}});
    const Plan plan = model.compile(cpu_device());
    EXPECT_ERROR(invalid_argument, plan.run({}), "takes 1 input (input_0), not 0");
    EXPECT_ERROR(invalid_argument, plan.run({constant({3})}),
                 "\"input_0\" must be f32[2], not f32[3]");
    EXPECT_ERROR(invalid_argument, relu(escaped), "outside the call to Model::trace");
    EXPECT_ERROR(invalid_argument, escaped.to_vector<float>(), "has no values");
}

}  // namespace
}  // namespace tandem::test
