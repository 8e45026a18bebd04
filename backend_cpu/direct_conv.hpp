#pragma once

#include "drivers.hpp"

namespace tandem::cpu {

/// None if an implicit GEMM suits the convolution better.
std::optional<DirectLayout> direct_layout(const SlidingWindow& conv, int64_t lanes);

/// For f32. It leaves out the taps in the padding.
KernelPtr direct_conv_kernel(const Context& context, const Request& request,
                             const SlidingWindow& conv, const DirectLayout& layout);

}  // namespace tandem::cpu
