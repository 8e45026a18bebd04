// The OpenCL backend, as the API sees it.
#pragma once

#include <filesystem>

#include "backend.hpp"

namespace tandem::opencl {

/// Where a device keeps what it has learned. Either may be empty.
struct Storage {
    std::filesystem::path cache_folder;
    std::filesystem::path tuning_file;  ///< Instead of the cache folder's.
};

/// The usable devices, named "opencl:0" and on. It never throws for lack of OpenCL.
DeviceList list_devices();

/// Opens a device by its position in that list.
std::shared_ptr<Backend> open_backend(size_t index, const Storage& storage);

}  // namespace tandem::opencl
