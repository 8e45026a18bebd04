#include "common.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os.hpp"
#include "text.hpp"

namespace tandem::cli {

Device open_device(const Options& options) {
    Device device = Device::open(options.device, options.device_options);
    for (const std::string& warning : device.info().warnings) {
        fmt::print(stderr, "tandem: warning: {}\n", warning);
    }
    return device;
}

Device open_device_under_test(const Options& options) {
    const std::string asked = lower_case(options.device);
    const std::string meant = lower_case(os::environment("TANDEM_DEVICE"));
    // A GPU is checked even if `auto` would pass it over.
    const auto is_gpu = [](const DeviceInfo& info) {
        return info.kind != DeviceKind::cpu && info.kind != DeviceKind::opencl_cpu;
    };
    Options named = options;
    if (asked == "auto" && meant.empty() && std::ranges::any_of(Device::list().devices, is_gpu)) {
        named.device = "opencl";
    }
    Device device = open_device(named);
    if (device.info().kind == DeviceKind::cpu && asked != "cpu" && meant != "cpu") {
        throw Error(ErrorCode::device_unavailable,
                    "there is no GPU to check; name a device, or give --device cpu to check the "
                    "CPU backend");
    }
    return device;
}

}  // namespace tandem::cli
