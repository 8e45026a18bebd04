#include "failures/allocations.hpp"
#include "support/fixtures.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

Tensor block(const Tensor& x) {
    const ConvOptions same{.pads = {1, 1, 1, 1}};
    const Tensor dense = silu(conv(x, constant({48, 48, 3, 3}) / 12, {}, same));
    const Tensor own = conv(dense, constant({48, 1, 3, 3}), {}, {.pads = same.pads, .groups = 48});
    const Tensor gated = layer_norm(own * sigmoid(global_average_pool(own)));
    return softmax(matmul(attention(gated, gated, gated), constant({16, 16}))) + x;
}

TEST(Allocation, ARunOnTheCpuMakesNoneForItsSteps) {
    const Tensors inputs{constant({1, 48, 16, 16})};
    const auto made_by = [&](int blocks) {
        const auto network = [&](Tensors x) {
            for (int i = 0; i < blocks; ++i) {
                x[0] = block(x[0]);
            }
            return x;
        };
        const Plan plan =
            Model::trace(network, {inputs[0].type()}).compile(Device::open("cpu", {.threads = 1}));
        plan.run(inputs);
        static int allocations = 0;
        allocations = 0;
        const auto usual =
            std::exchange(refuses_allocation, [](size_t) { return ++allocations < 0; });
        plan.run(inputs);
        refuses_allocation = usual;
        return allocations;
    };
    const int for_the_outputs = made_by(1);
    EXPECT_GT(for_the_outputs, 0);
    EXPECT_EQ(made_by(4), for_the_outputs);
}

}  // namespace
}  // namespace tandem::test
