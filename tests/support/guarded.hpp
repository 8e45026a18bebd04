#pragma once

#include <functional>

#include "dispatch.hpp"

namespace tandem::test {

using Prepare = std::function<KernelPtr(const Request&)>;

/// Whether the backend may join the steps that the passes leave.
enum class Fusing : std::uint8_t { off, on };

/// The same device, but every buffer starts out poisoned and lies between two guard regions. A
/// kernel that writes to a guard throws, and one that reads a guard or leaves an element unwritten
/// gives NaN. `prepare`, if given, stands in for the device's own.
Device guarded(const Device& device, Prepare prepare = {}, Fusing fusing = Fusing::on);

/// Whether TANDEM_TEST_SIMULATED says that the device is Oclgrind. It watches memory itself, and
/// guards and poison would only hide faults from it.
bool is_simulated();

}  // namespace tandem::test
