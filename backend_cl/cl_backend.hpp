// The OpenCL backend, as the API sees it.
#pragma once

#include <filesystem>

#include "backend.hpp"

namespace tandem::opencl {

/// How a device is to be opened.
struct Opening {
    std::filesystem::path cache_folder;  ///< It may be empty.
    std::filesystem::path tuning_file;   ///< Instead of the cache folder's.
    /// Opens the CPU backend, which gives the known answers of first contact.
    std::function<std::shared_ptr<Backend>()> open_reference;
    bool is_named = true;  ///< Otherwise it is refused unless it does better than the CPU.
    std::vector<std::string> warnings{};
};

/// The usable devices, named "opencl:0" and on. It never throws for lack of OpenCL.
DeviceList list_devices();

/// Opens a device by its position in that list.
std::shared_ptr<Backend> open_backend(size_t index, const Opening& opening);

}  // namespace tandem::opencl
