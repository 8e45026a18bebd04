// A test for your own suite: every kernel of your model gives the CPU's results on this machine's
// GPU.
#include <gtest/gtest.h>

#include <numeric>
#include <tandem/tandem.hpp>

namespace td = tandem;

TEST(Model, AgreesWithTheCpu) {
    if (td::Device::list().devices.size() == 1) {
        GTEST_SKIP() << "There is no OpenCL device.";
    }
    const td::Device device = td::Device::open("opencl");
    const td::Plan plan = td::Model::load(MODEL_FILE).compile(device, {.allow_fallback = false});
    std::vector<float> ramp(64);
    std::iota(ramp.begin(), ramp.end(), 0);
    const td::Tensor input = td::Tensor::from(device, {1, 1, 8, 8}, ramp) / 64;

    for (const td::CheckStep& step : td::check(plan, {input}).steps) {
        EXPECT_TRUE(step.passed) << td::describe_failure(step, device);
    }
}
