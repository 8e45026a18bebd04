#include <algorithm>
#include <any>
#include <thread>

#include "os.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

std::string name_for(const std::string& backend) {
    const std::string named = os::environment("TANDEM_TEST_OPENCL");
    return backend == "cpu" || named.empty() ? backend : named;
}

/// A device, a model, a plan, an input and an output that may still be on its way.
std::vector<std::any> busy_handles(const std::string& backend) {
    const Device device = Device::open(name_for(backend));
    const Tensor x = Tensor::full(device, {DType::f32, {300, 300}}, 2);
    const Tensor weights = Tensor::full(cpu_device(), x.type(), 3);
    const Model model = Model::trace(
        [&](const auto& in) { return std::vector{matmul(in[0], weights)}; }, {x.type()});
    const Plan plan = model.compile(device);
    return {device, model, plan, x, plan.run({x})[0]};
}

TANDEM_ON_EACH_BACKEND(Handles);

TEST_P(Handles, MayBeDestroyedInAnyOrder) {
    std::array order{0, 1, 2, 3, 4};
    for (int turn = 0; turn < 120; ++turn, std::ranges::next_permutation(order)) {
        if (GetParam() != "cpu" && turn % (full_run() ? 2 : 13) != 0) {
            continue;
        }
        std::vector<std::any> handles = busy_handles(GetParam());
        for (const int which : order) {
            if (which == 4) {
                EXPECT_EQ(std::any_cast<Tensor>(handles[4]).to_vector<float>().back(), 1800);
            }
            handles[which].reset();
        }
    }
}

/// The list is older than the driver, so it is destroyed after the driver's exit handlers have run.
std::vector<std::any> left_for_the_exit;

TEST_P(Handles, MayOutliveMain) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(
        {
            left_for_the_exit = busy_handles(GetParam());
            std::exit(7);
        },
        ::testing::ExitedWithCode(7), "");
    GTEST_FLAG_SET(death_test_style, "fast");
}

TEST_P(Handles, GiveSixteenThreadsTheBitsOfOne) {
    const Model model = Model::load(source_file("examples/data/digits.onnx"));
    const Plan alone = model.compile(device());
    const Plan shared = model.compile(device());
    const auto result = [&](const Plan& plan, int64_t batch) {
        const Tensor x = Tensor::full(device(), {DType::f32, {batch, 1, 8, 8}},
                                      0.01 * static_cast<double>(batch));
        return plan.run({x + x})[0].to_vector<float>();
    };
    // There are more shapes than a plan keeps.
    std::vector<std::vector<float>> expected;
    for (int64_t batch = 1; batch <= 20; ++batch) {
        expected.push_back(result(alone, batch * 3));
    }
    std::vector<std::jthread> threads(16);
    for (int64_t first = 0; first < 16; ++first) {
        threads[first] = std::jthread([&, first] {
            for (int64_t turn = first; turn < first + 25; ++turn) {
                EXPECT_TRUE(result(shared, (turn % 20 + 1) * 3) == expected[turn % 20]) << turn;
            }
        });
    }
}

}  // namespace
}  // namespace tandem::test
