#pragma once

#include "devices.hpp"

namespace tandem {

/// A kernel for another device's tensors that copies them to the CPU, runs there, and copies back.
KernelPtr prepare_fallback(Backend& device, const Device& cpu, const Request& request);

}  // namespace tandem
