#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace tandem {

enum class DeviceKind { cpu, opencl_cpu, opencl_gpu, opencl_accelerator };

/// What a device is and what it can do.
struct DeviceInfo {
    std::string id{};  ///< The name that opens it: "cpu", "opencl:0" and so on.
    DeviceKind kind = DeviceKind::cpu;
    std::string name{};
    std::string vendor{};
    std::string driver{};
    std::string target{};  ///< The instruction set or GPU architecture that kernels are chosen for.
    int compute_units = 0;  ///< On the CPU backend, threads.
    std::size_t memory_bytes = 0;
    bool discrete = false;  ///< It has memory of its own, apart from the host's.
    std::vector<std::string> features{};

    // These are known once an OpenCL device is open.
    std::filesystem::path tuning_file{};
    std::vector<std::string> warnings{};  ///< Such as a damaged tuning file in the cache folder.
};

/// The devices of this machine.
struct DeviceList {
    std::vector<DeviceInfo> devices{};
    std::vector<std::string> notes{};  ///< Why OpenCL, or one of its devices, is not listed.
};

}  // namespace tandem
