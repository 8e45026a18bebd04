#pragma once

#include "drivers.hpp"

namespace tandem::cpu {

bool winograd_wins(const SlidingWindow& conv);

/// It takes the same packed weights as the implicit GEMM.
KernelPtr winograd_kernel(const Context& context, const Request& request,
                          const SlidingWindow& conv);

/// Null unless Winograd's method is exact for this 8-bit convolution, and quicker.
KernelPtr integer_winograd_kernel(const Context& context, const Request& request,
                                  const SlidingWindow& conv);

}  // namespace tandem::cpu
