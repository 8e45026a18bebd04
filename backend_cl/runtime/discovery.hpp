#pragma once

#include "runtime/cl_device_options.hpp"

namespace tandem::opencl {

struct FoundDevice {
    cl::Device device;
    CLDeviceOptions options;
};

/// The usable devices of every platform, in the loader's order. Anything that was left out, or
/// the reason that there are none, is added to `notes`.
std::vector<FoundDevice> discover_devices(std::vector<std::string>& notes);

}  // namespace tandem::opencl
