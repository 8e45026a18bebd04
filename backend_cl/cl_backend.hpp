// The OpenCL backend, as the API sees it.
#pragma once

#include "backend.hpp"

namespace tandem::opencl {

/// The usable devices, named "opencl:0" and on. It never throws for lack of OpenCL.
DeviceList list_devices();

/// Opens a device by its place in that list.
std::shared_ptr<Backend> open_backend(size_t index);

}  // namespace tandem::opencl
