// 16-bit floats for kernels that take only f32.
#pragma once

#include "backend.hpp"

namespace tandem {

/// Whether a request does arithmetic on f16 or bf16, and does not just move or convert them.
bool computes_in_16_bits(const Request& request);

/// Does such a request in f32, between casts.
KernelPtr prepare_widened(Backend& backend, const Request& request);

}  // namespace tandem
