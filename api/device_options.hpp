#pragma once

#include <tandem/device.hpp>

#include "cl_backend.hpp"

namespace tandem {

/// Fills what the options leave open from the environment, and checks them.
DeviceOptions with_environment(DeviceOptions options);

/// For an OpenCL device that was asked for.
opencl::Opening opening_for(const DeviceOptions& options);

}  // namespace tandem
