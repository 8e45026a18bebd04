// Runs each case on every CPU instruction set and on OpenCL, against its oracle and the CPU
// backend.
#include <fmt/ranges.h>

#include "amx_emulator.hpp"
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
bool is_left_out(const TestCase& test_case) {
    size_t elements = test_case.expected.values.size();
    for (const Array& input : test_case.inputs) {
        elements += input.values.size();
    }
    return is_simulated() && elements > 4000;
}

/// First contact would hide a wrong kernel behind a right one.
std::vector<std::string> kernels_passed_over(const Device& device) {
    std::vector<std::string> faults;
    for (const DeviceVerdict& verdict : device.verdicts()) {
        if (verdict.kind == DeviceVerdict::Kind::kernel && !verdict.passed) {
            faults.push_back(verdict.subject + ": " + verdict.detail);
        }
    }
    return faults;
}

/// Whatever the device is, it takes a large GPU's tiles and splits.
void check_every_variant(const Device& device, const TestCase& test_case) {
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
        const Array result = run_eagerly(checking(guarded(device, prepare)), test_case);
        EXPECT_EQ(difference(result, test_case.expected, test_case.tolerance), "") << name;
    }
    context.tuning = own;
}

/// Such a level differs from its instruction set only in products.
bool is_unit(const std::string& target) {
    return target == "amx" || target.find('_') != std::string::npos;
}

bool multiplies(const TestSuite& suite) {
    return std::ranges::any_of(
        std::array{"integer", "int8", "quanti", "bf16", "float", "block"},
        [&](const char* word) { return suite.name.find(word) != std::string::npos; });
}

class Conformance : public ::testing::Test {
public:
    Conformance(std::string target, TestSuite suite)
        : target_(std::move(target)), case_(std::move(suite)) {}

private:
    void TestBody() override { target_ == "opencl" ? run_on_opencl() : run_on_cpu(); }

    void run_on(const Device& device) const {
        const TestCases test_cases = case_.test_cases();
        ASSERT_FALSE(test_cases.empty());
        const Device checked = checking(guarded(device));
        for (const TestCase& test_case : test_cases) {
            if (is_left_out(test_case)) {
                continue;
            }
            // Checking compares each operator with the CPU backend, and must raise no false alarm.
            EXPECT_EQ(first_fault(checked, test_case), "");
            if ((case_.scope == SuiteScope::every_variant ||
                 case_.scope == SuiteScope::many_variants) &&
                !is_host(device)) {
                check_every_variant(device, test_case);
            }
        }
    }

    void run_on_cpu() const {
        const Device device = Device::open("cpu", {.cpu_isa = target_});
        if (device.info().features.back() == target_) {
            return run_on(device);
        }
        const std::optional<Device> emulated = target_ == "amx" ? emulated_amx() : std::nullopt;
        if (!emulated) {
            GTEST_SKIP() << "this processor has no " << target_;
        }
        run_on(*emulated);
    }

    void run_on_opencl() const {
        TANDEM_NEED_OPENCL();
        if (case_.scope >= SuiteScope::many_programs && !full_run()) {
            GTEST_SKIP() << "it builds many programs, and is left to `make test-full`";
        }
        const Device& device = opencl_device().value();
        const std::vector<std::string> before = kernels_passed_over(device);
        run_on(device);
        EXPECT_EQ(kernels_passed_over(device), before);
    }

    std::string target_;
    TestSuite case_;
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
    const std::vector<std::string> targets{"sse2",        "avx2",        "avx_vnni", "avx512",
                                           "avx512_vnni", "avx512_bf16", "amx",      "opencl"};
#else
    const std::vector<std::string> targets{"neon", "neon_dot", "neon_i8mm", "opencl"};
#endif
    for (const std::string& target : targets) {
        for (const TestSuite& suite : all_suites()) {
            if (is_unit(target) && !multiplies(suite) && !full_run()) {
                continue;
            }
            ::testing::RegisterTest(target.c_str(), suite.name.c_str(), nullptr, nullptr, __FILE__,
                                    __LINE__, [=] { return new Conformance(target, suite); });
        }
    }
    return RUN_ALL_TESTS();
}
