// What the library's own code asks of a Device.
#pragma once

#include "handles.hpp"

namespace tandem {

inline Backend& backend_of(const Device& device) { return *Internals::of(device).backend; }
inline bool is_host(const Device& device) { return device.info().kind == DeviceKind::cpu; }

/// A CPU device with one thread, for a model's constants.
Device open_host_device();

/// The CPU device that goes with another: itself, or one opened with the same options.
Device cpu_beside(const Device& device);

/// A device on a backend. If its options ask for checks, it gets a CPU device for those.
Device device_on(std::shared_ptr<Backend> backend, const DeviceOptions& options);

/// Whether one device can use the other's buffers.
bool share_memory(const Device& a, const Device& b);

}  // namespace tandem
