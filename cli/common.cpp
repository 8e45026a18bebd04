#include "common.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

namespace tandem::cli {

Device open_device(const Options& options) {
    Device device = Device::open(options.device, options.device_options);
    for (const std::string& warning : device.info().warnings) {
        fmt::print(stderr, "tandem: warning: {}\n", warning);
    }
    return device;
}

Device open_device_under_test(const Options& options) {
    const char* meant = std::getenv("TANDEM_DEVICE");
    // A GPU is checked even if `auto` would pass it over.
    const auto is_gpu = [](const DeviceInfo& info) {
        return info.kind != DeviceKind::cpu && info.kind != DeviceKind::opencl_cpu;
    };
    Options named = options;
    if (strcasecmp(options.device.c_str(), "auto") == 0 && (meant == nullptr || *meant == '\0') &&
        std::ranges::any_of(Device::list().devices, is_gpu)) {
        named.device = "opencl";
    }
    Device device = open_device(named);
    const auto is_cpu = [](const char* name) {
        return name != nullptr && strcasecmp(name, "cpu") == 0;
    };
    if (device.info().kind == DeviceKind::cpu && !is_cpu(options.device.c_str()) &&
        !is_cpu(meant)) {
        throw Error(ErrorCode::device_unavailable,
                    "there is no GPU to check; name a device, or give --device cpu to check the "
                    "CPU backend");
    }
    return device;
}

}  // namespace tandem::cli
