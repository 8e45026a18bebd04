#include "cl_device.hpp"
#include "operators/variants.hpp"
#include "support/fixtures.hpp"
#include "support/guarded.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

class TensorCores : public ::testing::TestWithParam<Precision> {
protected:
    void SetUp() override {
        TANDEM_NEED_OPENCL();
        const Op op = MatMul{};
        const std::vector<TensorType> types(2, {DType::bf16, {64, 64}});
        if (!context().matrix_unit->fragment_for({op, types, types[0]})) {
            GTEST_SKIP() << "the device has no tensor cores";
        }
    }

    static opencl::CLContext& context() {
        return static_cast<opencl::CLBackend&>(backend_of(opencl_device().value())).context();
    }
};

// No variant may decline, so a probe that fails does not hide behind the portable kernel.
TEST_P(TensorCores, EveryVariantPassesTheCheckAndGivesTheSameBitsEachTime) {
    const Tensor input = constant({300, 1000});
    const auto layer = [](const Tensors& x) -> Tensors {
        return {relu(matmul(x[0], constant({1000, 264})) + constant({264}))};
    };
    const Model model = Model::trace(layer, {input.type()});
    for (size_t index = 0, count = 1; index < count; ++index) {
        const auto prepare = [&](const Request& request) {
            opencl::Variants variants = opencl::variants_for(context(), request);
            const auto* fused = std::get_if<Fused>(&request.op);
            if (!std::holds_alternative<MatMul>(request.op) &&
                (fused == nullptr || fused->hosts.empty())) {
                return opencl::build_first(variants);
            }
            std::erase_if(variants, [](const opencl::Variant& v) {
                return v.name.find("mma") == std::string::npos;
            });
            count = variants.size();
            return variants.at(index).build();
        };
        const Plan plan = model.compile(guarded(opencl_device().value(), prepare),
                                        {.precision = GetParam(), .allow_fallback = false});
        EXPECT_TRUE(check(plan, {input}).passed) << "variant " << index;
        EXPECT_EQ(plan.run({input})[0].to_vector<float>(), plan.run({input})[0].to_vector<float>());
    }
}

INSTANTIATE_TEST_SUITE_P(In, TensorCores, ::testing::Values(Precision::tf32, Precision::bf16));

}  // namespace
}  // namespace tandem::test
