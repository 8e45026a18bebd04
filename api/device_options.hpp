#pragma once

#include <tandem/device.hpp>

#include "cl_backend.hpp"

namespace tandem {

/// Fills what the options leave open from the environment, and checks them.
DeviceOptions with_environment(DeviceOptions options);

inline opencl::Storage storage_of(const DeviceOptions& options) {
    return {options.cache_folder, options.tuning_file};
}

}  // namespace tandem
