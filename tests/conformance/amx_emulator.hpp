#pragma once

#include <optional>
#include <tandem/device.hpp>

namespace tandem::test {

/// A CPU device that takes the AMX kernels on a processor without AMX. Each of its instructions
/// traps, and is then done as Intel's manual says. It needs Linux and AVX-512 BF16.
std::optional<Device> emulated_amx();

}  // namespace tandem::test
