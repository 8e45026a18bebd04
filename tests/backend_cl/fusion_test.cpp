// Which steps share a loop. The conformance cases have what loops compute.
#include "support/fixtures.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

using ::testing::ElementsAre;

class FusedLoops : public ::testing::Test {
protected:
    void SetUp() override { TANDEM_NEED_OPENCL(); }

    static std::vector<std::string> steps_of(const Shape& shape,
                                             const std::function<Tensors(Tensor)>& function) {
        return checked_steps(opencl_device().value(), shape, function, Precision::f32, Fusing::on);
    }
};

TEST_F(FusedLoops, CopiesAndArithmeticWithTwoResultsAreOneStep) {
    const auto function = [](const Tensor& x) -> Tensors {
        const Tensor rolled = concat({slice(x, {{1, 4}}), slice(x, {{1, 0, 4}})}, 1);
        return {rolled, relu(rolled)};
    };
    EXPECT_THAT(steps_of({3, 12}, function), ElementsAre("slice+slice+concat+relu"));
}

TEST_F(FusedLoops, OnlyALargeTranspositionKeepsItsOwnKernel) {
    const auto function = [](const Tensor& x) -> Tensors {
        return {transpose(relu(x), {1, 0}) + x};
    };
    EXPECT_THAT(steps_of({64, 64}, function), ElementsAre("relu+transpose+add"));
    EXPECT_THAT(steps_of({1024, 1024}, function), ElementsAre("relu", "transpose+add"));
}

TEST_F(FusedLoops, AnIndexIsCheckedEvenIfItsRowIsSlicedAway) {
    const Tensor ids = Tensor::from(cpu_device(), {2}, std::vector<int64_t>{1, 5});
    const auto function = [](const Tensors& x) -> Tensors {
        return {slice(relu(take(constant({5, 8}), x[0])), {{0, 0, 1}})};
    };
    const Plan plan = Model::trace(function, {ids.type()}).compile(opencl_device().value());
    EXPECT_THAT([&] { plan.run({ids}); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr("5")));
}

}  // namespace
}  // namespace tandem::test
