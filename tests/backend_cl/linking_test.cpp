// Many steps in one launch. The PTX's edits need no device.
#include <thread>

#include "cl_device.hpp"
#include "nvidia/ptx.hpp"
#include "support/fixtures.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

using opencl::nvidia::PtxBlock;
using ::testing::HasSubstr;
using ::testing::Not;

std::string ptx_with(const std::string& statement) {
    return ".entry k(\n\t.param .u64 .ptr .global .align 1 k_param_0,\n\t.param .u32 k_param_1,\n"
           "\t.param .align 32 .b8 k_param_2[32]\n)\n{\n\t.shared .align 4 .b8 k_$_a[6];\n"
           "\t.shared .align 16 .b8 k_$_b[64];\n\tld.param.u64 \t%rd1, [k_param_0];\n"
           "\tld.param.u32 \t%r2, [k_param_2+4];\n" +
           statement + "\tld.global.nc.f32 \t%f1, [%rd1];\n\tbar.sync \t0;\n\tret;\n}\n";
}

TEST(PtxBlocks, OnlyTheParametersThatAreReadTakeRoom) {
    const PtxBlock block = PtxBlock::of(ptx_with("\tmov.u32 \t%r1, %tid.x;\n")).value();
    EXPECT_EQ(block.parameters[1].bytes, 0);
    EXPECT_EQ(block.parameters[2].offset, 16);
    EXPECT_EQ(block.argument_bytes, 48);
    EXPECT_EQ(block.local_bytes, 80);
    EXPECT_THAT(block.text, HasSubstr("%item;\n// await\n\tld.global.f32"));
    EXPECT_THAT(block.text, Not(HasSubstr("bar.sync \t0")));
}

TEST(PtxBlocks, AWaitAfterAnAccessIsMovedBeforeIt) {
    const std::string text =
        PtxBlock::of(ptx_with("\tst.global.u32 \t[%rd1], 0;\n\t// await\n")).value().text;
    EXPECT_LT(text.rfind("// await"), text.find("st.global"));
}

TEST(PtxBlocks, WhatItDoesNotKnowIsLeftAlone) {
    EXPECT_FALSE(PtxBlock::of(ptx_with("\tmov.u32 \t%r1, %tid.y;\n")));
    EXPECT_FALSE(PtxBlock::of(".func helper()\n{\n}\n" + ptx_with("")));
    EXPECT_FALSE(PtxBlock::of("\177ELF"));
}

class LinkedLaunches : public ::testing::TestWithParam<Precision> {
protected:
    void SetUp() override {
        TANDEM_NEED_OPENCL();
        if (!backend_of(opencl_device().value()).can_link()) {
            GTEST_SKIP() << "the device does not link launches";
        }
    }

    /// Blocks with branches, split-K, reductions and attention.
    Plan compile(const Device& device = opencl_device().value()) const {
        const auto network = [](const Tensors& inputs) -> Tensors {
            Tensor x = inputs[0];
            const ConvOptions same{.pads = {1, 1, 1, 1}};
            for (int block = 0; block < 4; ++block) {
                const Tensor left = relu(conv(x, constant({64, 128, 3, 3}) / 32, {}, same));
                const Tensor right = tanh(conv(x, constant({64, 128, 1, 1}) / 8));
                x = concat({left, right}, 1);
                const Tensor heads = reshape(x * sigmoid(mean(x, {2, 3}, true)), {1, 7, 112, 32});
                x = layer_norm(x + reshape(attention(heads, heads, heads), x.shape()), {}, {});
            }
            return {x};
        };
        return Model::trace(network, {input.type()}).compile(device, {.precision = GetParam()});
    }

    Scratch folder;
    const Tensor input = constant({1, 128, 14, 14});
};

TEST_P(LinkedLaunches, AreFewerAndPassTheCheck) {
    const Plan plan = compile();
    const int alone = plan.prepare({input.shape()}).launches;
    EXPECT_LT(4 * plan.describe({input}, {.warm_up = true}).launches, alone);
    const CheckReport report = check(plan, {input});
    EXPECT_TRUE(report.passed);
    EXPECT_EQ(std::ranges::count(report.steps, "linked launches", &CheckStep::name), 1);
}

// The last has a context of its own, as another process would.
TEST_P(LinkedLaunches, ThreadsWithTheirOwnPlansGetTheBitsOfTheFirstRun) {
    const std::vector<Plan> plans{
        compile(), compile(),
        compile(Device::open(opencl_device()->info().id, {.cache_folder = folder / "cache"}))};
    std::vector<std::jthread> threads;
    for (const Plan& plan : plans) {
        threads.emplace_back([&] {
            const std::vector<float> first = plan.run({input})[0].to_vector<float>();
            for (int run = 0; run < 300; ++run) {
                ASSERT_EQ(plan.run({input}, {.warm_up = run == 10})[0].to_vector<float>(), first);
            }
        });
    }
}

INSTANTIATE_TEST_SUITE_P(In, LinkedLaunches, ::testing::Values(Precision::f32, Precision::f16));

}  // namespace
}  // namespace tandem::test
