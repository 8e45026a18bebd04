// Runs each case on every CPU instruction set and on OpenCL, against its oracle and the CPU
// backend.
#include <fmt/ranges.h>

#include "cl_device.hpp"
#include "operators/variants.hpp"
#include "support/fixtures.hpp"
#include "support/guarded.hpp"
#include "test_case.hpp"

namespace tandem::test {
namespace {

Device checking(const Device& device) {
    return device_on(Internals::of(device).backend, {.check = !is_simulated()});
}

/// A simulated device is too slow for large trials.
bool is_left_out(const Trial& trial) {
    size_t elements = trial.expected.values.size();
    for (const Array& input : trial.inputs) {
        elements += input.values.size();
    }
    return is_simulated() && elements > 4000;
}

/// Whatever the device is, it takes a large GPU's tiles and splits.
void check_every_variant(const Device& device, const Trial& trial) {
    opencl::CLContext& context = static_cast<opencl::CLBackend&>(backend_of(device)).context();
    const opencl::StaticTuning own =
        std::exchange(context.tuning, opencl::static_tuning({opencl::GPUTarget::Vendor::nvidia}));
    context.tuning.busy_items = 1 << 16;
    if (is_simulated()) {
        context.tuning.gemm_tiles = own.gemm_tiles;  // The large ones would take hours.
    }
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
        const Array result = run_eagerly(checking(guarded(device, prepare)), trial);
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
        const Device checked = checking(guarded(device));
        for (const Trial& trial : trials) {
            if (is_left_out(trial)) {
                continue;
            }
            // Checking compares each operator with the CPU backend, and must raise no false alarm.
            EXPECT_EQ(first_fault(checked, trial), "");
            if ((case_.scope == Scope::every_variant || case_.scope == Scope::many_variants) &&
                !is_host(device)) {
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
        if (case_.scope >= Scope::many_programs && !full_run()) {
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
    if (is_simulated()) {
        // Oclgrind gives a new buffer a released one's record of what has been written.
        using tandem::opencl::CLSymbols;
        CLSymbols::get().replace(
            CLSymbols::clReleaseMemObject_index,
            reinterpret_cast<void*>(+[](cl_mem) { return cl_int{CL_SUCCESS}; }));
    }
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
