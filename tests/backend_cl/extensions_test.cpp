// The portable GEMM in half arithmetic, which only plans may use.
#include "cl_device.hpp"
#include "operators/extensions.hpp"
#include "operators/variants.hpp"
#include "support/fixtures.hpp"
#include "support/guarded.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

class HalfProducts : public ::testing::Test {
protected:
    void SetUp() override {
        TANDEM_NEED_OPENCL();
        if (!opencl::has_half_arithmetic(context().options)) {
            GTEST_SKIP() << "the device has no half arithmetic";
        }
    }

    static opencl::CLContext& context() {
        return static_cast<opencl::CLBackend&>(backend_of(opencl_device().value())).context();
    }

    /// Its products take the first such variant, and may not decline.
    static Plan in_half(const Model& model) {
        const auto prepare = [](const Request& request) {
            opencl::Variants variants = opencl::variants_for(context(), request);
            if (request.allows_coarse_products) {
                std::erase_if(variants, [](const opencl::Variant& variant) {
                    return !variant.name.starts_with("gemm packed");
                });
            }
            return opencl::build_first(variants);
        };
        return model.compile(guarded(opencl_device().value(), prepare),
                             {.precision = Precision::f16, .allow_fallback = false});
    }
};

TEST_F(HalfProducts, PassTheCheckEvenWhereTheyUnderflow) {
    for (const double scale : {1.0, 3e-4}) {
        const Tensor input = constant({2, 10, 9, 11}) * scale;
        const auto layers = [&](const Tensors& x) -> Tensors {
            const Tensor y =
                conv(x[0], constant({36, 10, 3, 3}) * scale, {}, {.pads = {1, 1, 1, 1}});
            return {matmul(relu(y), constant({11, 70})) + x[0].shape()[0]};
        };
        const Plan plan = in_half(Model::trace(layers, {input.type()}));
        EXPECT_TRUE(check(plan, {input}).passed) << scale;
    }
}

TEST_F(HalfProducts, ASumThatOverflowsOnItsWayIsStillRight) {
    std::vector<float> signs(size_t{32} * 20, 300);
    std::fill(signs.begin() + int64_t{16} * 20, signs.end() - 20, -300);
    std::fill(signs.end() - 20, signs.end(), -299);
    const Device cpu = Device::open("cpu");
    const Tensor input = Tensor::full(cpu, {DType::f32, {9, 32}}, 300);
    const auto product = [&](const Tensors& x) -> Tensors {
        return {matmul(x[0], Tensor::from(cpu, {32, 20}, signs))};
    };
    EXPECT_THAT(in_half(Model::trace(product, {input.type()})).run({input})[0].to_vector<float>(),
                ::testing::Each(300));
}

}  // namespace
}  // namespace tandem::test
