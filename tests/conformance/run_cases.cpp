// Runs each case on every CPU instruction set and on OpenCL, against its oracle and the CPU
// backend.
#include <fmt/ranges.h>

#include "cl_device.hpp"
#include "conformance/trials.hpp"
#include "operators/variants.hpp"
#include "support/fixtures.hpp"
#include "support/guarded.hpp"

namespace tandem::test {
namespace {

Array run_eagerly(const Device& device, const Trial& trial) {
    Tensors inputs;
    for (const Array& input : trial.inputs) {
        inputs.push_back(upload(device, input));
    }
    return download(trial.operation(inputs));
}

Array run_planned(const Device& device, const Trial& trial) {
    const Tensor first = upload(device, trial.inputs[0]);
    const auto function = [&](Tensors inputs) -> Tensors {
        for (const Array& constant : std::span(trial.inputs).subspan(1)) {
            inputs.push_back(upload(cpu_device(), constant));
        }
        return {trial.operation(inputs)};
    };
    return download(Model::trace(function, {first.type()})
                        .compile(device, {.allow_fallback = false})
                        .run({first})[0]);
}

void check_trial(const Device& device, const Trial& trial) {
    std::vector<std::string> types;
    for (const Array& input : trial.inputs) {
        types.push_back(to_string(TensorType{input.dtype, input.shape}));
    }
    SCOPED_TRACE(fmt::format("inputs {}", fmt::join(types, ", ")));
    const Array result = run_eagerly(device, trial);
    EXPECT_EQ(difference(result, trial.expected, trial.tolerance), "");

    const auto [relative, absolute, of_largest] = trial.tolerance;
    EXPECT_EQ(difference(result, run_eagerly(cpu_device(), trial),
                         {2 * relative, 2 * absolute, 2 * of_largest}),
              "")
        << "against the CPU backend";
    if (trial.also_planned) {
        EXPECT_EQ(difference(run_planned(device, trial), trial.expected, trial.tolerance), "")
            << "as a plan";
    }
}

/// Whatever the device is, it takes a large GPU's tiles and splits.
void check_every_variant(const Device& device, const Trial& trial) {
    opencl::CLContext& context = static_cast<opencl::CLBackend&>(backend_of(device)).context();
    const opencl::StaticTuning own =
        std::exchange(context.tuning, opencl::static_tuning({opencl::GPUTarget::Vendor::nvidia}));
    context.tuning.busy_items = 1 << 16;
    for (size_t index = 0, count = 1; index < count; ++index) {
        std::string name;
        const auto prepare = [&](const Request& request) {
            opencl::Variants variants = opencl::variants_for(context, request);
            count = std::max(count, variants.size());
            variants.erase(variants.begin(), variants.begin() + static_cast<int64_t>(std::min(
                                                                    index, variants.size() - 1)));
            name = variants[0].name;
            return opencl::build_first(variants);
        };
        const Array result = run_eagerly(guarded(device, prepare), trial);
        EXPECT_EQ(difference(result, trial.expected, trial.tolerance), "") << name;
    }
    context.tuning = own;
}

class Conformance : public ::testing::Test {
public:
    Conformance(std::string target, Case one) : target_(std::move(target)), case_(std::move(one)) {}

private:
    void TestBody() override { target_ == "opencl" ? run_on_opencl() : run_on_cpu(); }

    void run_on(const Device& device) const {
        const Trials trials = case_.trials();
        ASSERT_FALSE(trials.empty());
        for (const Trial& trial : trials) {
            check_trial(guarded(device), trial);
            if (case_.scope == Scope::every_variant && !is_host(device)) {
                check_every_variant(device, trial);
            }
        }
    }

    void run_on_cpu() const {
        const Device device = Device::open("cpu", {.cpu_isa = target_});
        if (device.info().target != target_) {
            GTEST_SKIP() << "this processor has no " << target_;
        }
        run_on(device);
    }

    void run_on_opencl() const {
        TANDEM_NEED_OPENCL();
        if (case_.scope == Scope::many_programs && !full_run()) {
            GTEST_SKIP() << "it builds many programs, and is left to `make test-full`";
        }
        run_on(opencl_device().value());
    }

    std::string target_;
    Case case_;
};

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
    using namespace tandem::test;
    ::testing::InitGoogleTest(&argc, argv);
#if defined(__x86_64__)
    const std::vector<std::string> targets{"sse2", "avx2", "avx512", "opencl"};
#else
    const std::vector<std::string> targets{"neon", "opencl"};
#endif
    for (const std::string& target : targets) {
        for (const Case& one : all_cases()) {
            ::testing::RegisterTest(target.c_str(), one.name.c_str(), nullptr, nullptr, __FILE__,
                                    __LINE__, [=] { return new Conformance(target, one); });
        }
    }
    return RUN_ALL_TESTS();
}
