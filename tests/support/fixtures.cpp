#include "support/fixtures.hpp"

#include <fstream>
#include <random>
#include <sstream>

#include "os.hpp"

namespace tandem::test {

bool full_run() { return !os::environment("TANDEM_TEST_FULL").empty(); }

const std::optional<Device>& opencl_device() {
    // Never destroyed, since no OpenCL call may be made from a static destructor.
    static const auto* const device = []() -> const std::optional<Device>* {
        const std::string name = os::environment("TANDEM_TEST_OPENCL");
        if (name.empty() && Device::list().devices.size() == 1) {
            return new std::optional<Device>;
        }
        return new std::optional(Device::open(name.empty() ? "opencl" : name));
    }();
    return *device;
}

void need_opencl() {
    if (!opencl_device()) {
        ASSERT_EQ(os::environment("CI"), "") << "CI needs an OpenCL device; install PoCL";
        GTEST_SKIP() << "there is no OpenCL device";
    }
}

const Device& cpu_device() {
    static const Device device = Device::open("cpu");
    return device;
}

void OnEachBackend::SetUp() {
    if (GetParam() != "cpu") {
        need_opencl();
    }
}

std::string error_of(ErrorCode code, const std::function<void()>& body) {
    try {
        body();
    } catch (const Error& error) {
        EXPECT_EQ(error.code(), code) << error.what();
        return error.what();
    }
    return "(nothing was thrown)";
}

Scratch::Scratch() {
    do {
        path_ = std::filesystem::temp_directory_path() /
                ("tandem-test-" + std::to_string(std::random_device()()));
    } while (!std::filesystem::create_directory(path_));
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::write(const std::string& name, std::string_view contents) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << contents;
    return path_ / name;
}

std::string read_file(const std::filesystem::path& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    return contents.str();
}

std::filesystem::path source_file(const std::string& name) {
    const std::string moved = os::environment("TANDEM_SOURCE_DIR");
    return std::filesystem::path(moved.empty() ? TANDEM_SOURCE_DIR : moved) / name;
}

}  // namespace tandem::test
