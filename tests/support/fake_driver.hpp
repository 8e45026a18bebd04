#pragma once

#include <nlohmann/json.hpp>

#include "onnx_writer.hpp"
#include "support/fixtures.hpp"
#include "support/process.hpp"

namespace tandem::test {

/// Runs the tandem command on a small model, through tests/fake_driver and with an empty cache.
class WithFakeDriver : public ::testing::Test {
protected:
    static constexpr const char* mali =
        "name=Mali-G710 r0p0;vendor=ARM;version=OpenCL 3.0 v1.r44p0-01eac0;";

    void SetUp() override {
        need_opencl();
        if (!IsSkipped() && !std::filesystem::exists(library("fake_opencl"))) {
            ASSERT_EQ(std::getenv("CI"), nullptr) << "CI needs the test driver";
            GTEST_SKIP() << "the test driver was not built, for lack of libOpenCL.so.1";
        }
        use_product(200, 24, 64);
    }

    static std::string library(const std::string& name) {
        return beside_tests("lib" + name + ".so");
    }

    /// The model becomes the transpose of the softmax of x W.
    void use_product(int64_t m, int64_t k, int64_t n) {
        OnnxWriter writer;
        writer.input("x", {-1, k}).output("y").weights("w", random({k, n}));
        folder.write("model.onnx", writer.node("MatMul", {"x", "w"}, {"p"})
                                       .node("Softmax", {"p"}, {"t"})
                                       .node("Transpose", {"t"}, {"y"})
                                       .bytes());
        shape = std::to_string(m) + "x" + std::to_string(k);
    }

    Finished run(const std::string& settings, const std::string& command, Names flags = {}) const {
        std::filesystem::remove(folder / "log");
        flags.insert(flags.begin(), {command, folder / "model.onnx", "--device", "opencl",
                                     "--shape", shape, "--no-fallback", "--json"});
        const bool times = command == "tune" || first_contact == "on";
        return run_program(times ? "tandem_with_fake_clock" : "tandem", flags,
                           environment(settings));
    }

    nlohmann::json report(const std::string& settings, const std::string& command,
                          const Names& flags = {}) const {
        const Finished done = run(settings, command, flags);
        EXPECT_EQ(done.code, 0) << done.err << done.out;
        return nlohmann::json::parse(done.out);
    }

    Names environment(const std::string& settings) const {
        Names entries{"TANDEM_FIRST_CONTACT=" + first_contact,
                      "TANDEM_OPENCL_LIBRARY=" + library("fake_opencl"),
                      "TANDEM_CACHE_DIR=" + (folder / "cache").string(),
                      "FAKE_CL=" + settings + ";log=" + (folder / "log").string()};
        entries.insert(entries.end(), more_environment.begin(), more_environment.end());
        return entries;
    }

    std::string log() const { return read_file(folder / "log"); }

    /// How often the last run's log has a text.
    int count(const std::string& text) const {
        const std::string all = log();
        int found = 0;
        for (size_t at = all.find(text); at != std::string::npos; at = all.find(text, at + 1)) {
            ++found;
        }
        return found;
    }

    Scratch folder;
    std::string shape;
    std::string first_contact = "off";  ///< Its launches and builds would confuse most counts.
    Names more_environment;
};

}  // namespace tandem::test
