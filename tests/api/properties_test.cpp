#include "random_models.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

TANDEM_ON_EACH_BACKEND(RandomGraphs);

/// A check ends by comparing the plan's outputs with the unoptimised model's on the CPU.
TEST_P(RandomGraphs, GiveTheSameOptimisedAndNot) {
    const std::uint64_t count = GetParam() == "cpu" ? 100 : full_run() ? 40 : 4;
    for (std::uint64_t seed = 1000; seed < 1000 + count; ++seed) {
        const RandomModel random = random_model(seed);
        for (const bool optimize : {true, false}) {
            const Plan plan = random.model.compile(
                device(), {.precision = random.precision, .optimize = optimize});
            const CheckReport report = check(plan, {random.input});
            EXPECT_TRUE(report.passed)
                << "seed " << seed << ": " << report.first_failure.value_or("");
            EXPECT_EQ(report.steps.back().kind, CheckStep::Kind::output);
        }
    }
}

}  // namespace
}  // namespace tandem::test
