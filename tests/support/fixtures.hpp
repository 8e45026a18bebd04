#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <optional>

#include "array.hpp"

namespace tandem::test {

using ::testing::HasSubstr;
using X = const Tensor&;  ///< For tables of short lambdas.

/// Whether the long suites were asked for, by TANDEM_TEST_FULL.
bool full_run();

/// The device that TANDEM_TEST_OPENCL names, or else the best OpenCL device, if there is one.
const std::optional<Device>& opencl_device();

/// Skips the test if there is no OpenCL device, or fails it if CI is set.
void need_opencl();

#define TANDEM_NEED_OPENCL()       \
    ::tandem::test::need_opencl(); \
    if (::testing::Test::IsSkipped() || ::testing::Test::HasFatalFailure()) return

const Device& cpu_device();

/// Runs each test on "cpu" and on "opencl".
class OnEachBackend : public ::testing::TestWithParam<std::string> {
protected:
    void SetUp() override;
    static const Device& device() {
        return GetParam() == "cpu" ? cpu_device() : opencl_device().value();
    }
};

#define TANDEM_ON_EACH_BACKEND(suite)                                     \
    using suite = ::tandem::test::OnEachBackend;                          \
    INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("cpu", "opencl"), \
                             [](const auto& backend) { return backend.param; })

/// The message of the Error that `body` throws with that code, or a note of what happened instead.
std::string error_of(ErrorCode code, const std::function<void()>& body);

#define EXPECT_ERROR(code, statement, text)                                              \
    EXPECT_THAT(::tandem::test::error_of(::tandem::ErrorCode::code, [&] { statement; }), \
                ::testing::HasSubstr(text))

/// An empty folder that lasts as long as this object.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
    std::filesystem::path write(const std::string& name, std::string_view contents) const;

private:
    std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

/// A file of the source tree.
std::filesystem::path source_file(const std::string& name);

}  // namespace tandem::test
