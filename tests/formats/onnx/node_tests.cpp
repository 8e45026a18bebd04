// The test suites of the onnx package, as write_suites.py leaves them. Each test must pass, or be
// refused for a reason that is listed here.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <regex>

#include "os.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

/// What Tandem leaves out, as its errors name it.
constexpr const char* refusals[] = {
    "element type string", "element type float8",
    "element type float6", "element type float4",
    "element type int4",   "element type uint4",
    "element type int2",   "element type uint2",
    "nested sequences",    "training",
    "ai.onnx.ml.",         "ImageDecoder",
    "TfIdfVectorizer",     "strings",
    "opsets 6 to",
};

/// Tests that are not followed. An AveragePool window that `ceil_mode` lets hang past the padding
/// divides by the part within it, as in PyTorch. The other six need f16 to hold 1.00009.
const std::regex disputed(
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True|"
    "test_logsoftmax_small_log_probability_float16.*_expanded(_ver18)?");

/// Tests whose own absolute tolerance is below the rounding of the operators that they spell out,
/// or below the noise in their expected zeros.
const std::regex rounded(
    "test_logsoftmax_small_log_probability.*_expanded(_ver18)?|test_dft_inverse(_opset19)?");

/// OpenCL builds programs for most tests, so outside the full suite it takes one in this many.
constexpr size_t sampling = 37;

/// Their expected values are NumPy's draws, so only their types and range are compared.
const auto drawn = ::testing::HasSubstr("bernoulli");

std::vector<AnyValue> load_all(const fs::path& folder, const char* role) {
    for (std::vector<AnyValue> values;;) {
        const std::string stem = (folder / fmt::format("{}_{}", role, values.size())).string();
        if (fs::exists(stem + ".pb")) {
            values.emplace_back(load_tensor(cpu_device(), stem + ".pb"));
        } else if (fs::exists(stem + ".none")) {
            values.emplace_back();
        } else if (fs::exists(stem)) {
            std::vector<Tensor> sequence;
            for (const AnyValue& element : load_all(stem, "element")) {
                sequence.push_back(std::get<Tensor>(element));
            }
            values.emplace_back(sequence);
        } else {
            return values;
        }
    }
}

std::vector<Tensor> tensors_in(const AnyValue& value) {
    return value.index() == 1   ? std::vector{std::get<1>(value)}
           : value.index() == 2 ? std::get<2>(value)
                                : std::vector<Tensor>();
}

class NodeTest : public ::testing::Test {
public:
    NodeTest(bool on_opencl, fs::path folder) : on_opencl_(on_opencl), folder_(std::move(folder)) {}

private:
    void TestBody() override {
        if (std::regex_match(folder_.filename().string(), disputed)) {
            GTEST_SKIP() << "its expected values are not followed";
        }
        if (on_opencl_) {
            TANDEM_NEED_OPENCL();
        }
        try {
            run(on_opencl_ ? opencl_device().value() : cpu_device());
        } catch (const Error& error) {
            const std::string_view message = error.what();
            const auto is_named = [&](const char* reason) {
                return message.find(reason, message.find(": ")) != std::string_view::npos;
            };
            ASSERT_TRUE(error.code() == ErrorCode::unsupported &&
                        std::ranges::any_of(refusals, is_named))
                << message;
            GTEST_SKIP() << "refused: " << message;
        }
    }

    /// As ONNX's own runner has it.
    Tolerance tolerance_for(DType dtype) const {
        double relative = 1e-3;
        double absolute = 1e-7;
        std::ifstream(folder_ / "tolerance.txt") >> relative >> absolute;
        return dtype > DType::f64
                   ? Tolerance{}
                   : Tolerance{
                         dtype == DType::bf16 ? 0x1p-6 : relative,
                         std::regex_match(folder_.filename().string(), rounded) ? 1e-6 : absolute};
    }

    void run(const Device& device) const {
        const Plan plan =
            Model::load(folder_ / "model.onnx").compile(device, {.allow_fallback = false});
        const std::vector<AnyValue> expected = load_all(folder_ / "test_data_set_0", "output");
        const std::vector<AnyValue> actual =
            plan.run_values(load_all(folder_ / "test_data_set_0", "input"));
        ASSERT_EQ(actual.size(), expected.size());
        for (size_t i = 0; i < actual.size(); ++i) {
            SCOPED_TRACE(fmt::format("output {}", i));
            ASSERT_EQ(actual[i].index(), expected[i].index());
            compare(tensors_in(actual[i]), tensors_in(expected[i]));
        }
    }

    void compare(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) const {
        ASSERT_EQ(actual.size(), expected.size());
        for (size_t i = 0; i < actual.size(); ++i) {
            const Tolerance tolerance = ::testing::Value(folder_.filename().string(), drawn)
                                            ? Tolerance{.absolute = 1}
                                            : tolerance_for(expected[i].dtype());
            EXPECT_EQ(difference(download(actual[i]), download(expected[i]), tolerance), "");
        }
    }

    bool on_opencl_;
    fs::path folder_;
};

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
    using namespace tandem::test;
    ::testing::InitGoogleTest(&argc, argv);
    const fs::path root = tandem::os::environment("TANDEM_NODE_TESTS");
    if (!fs::is_directory(root)) {
        fmt::print("Skipped: TANDEM_NODE_TESTS must name a folder from write_suites.py.\n");
        return tandem::os::environment("CI").empty() ? 77 : 1;
    }
    std::vector<fs::path> folders;
    for (const fs::path& suite : fs::directory_iterator(root)) {
        folders.insert(folders.end(), fs::directory_iterator(suite), {});
    }
    std::ranges::sort(folders);
    for (const bool on_opencl : {false, true}) {
        for (size_t i = 0; i < folders.size(); i += on_opencl && !full_run() ? sampling : 1) {
            const std::string name = folders[i].lexically_relative(root).generic_string();
            ::testing::RegisterTest(
                on_opencl ? "opencl" : "cpu", name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                [on_opencl, folder = folders[i]] { return new NodeTest(on_opencl, folder); });
        }
    }
    return RUN_ALL_TESTS();
}
