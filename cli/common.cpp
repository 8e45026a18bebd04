#include "common.hpp"

#include <fmt/format.h>

namespace tandem::cli {

Device open_device(const Options& options) {
    Device device = Device::open(options.device, options.device_options);
    for (const std::string& warning : device.info().warnings) {
        fmt::print(stderr, "tandem: warning: {}\n", warning);
    }
    return device;
}

}  // namespace tandem::cli
