#pragma once

#include "functions/axes.hpp"

namespace tandem {

/// The zero point of 8-bit values as i32, and as a scalar if it is one value. None if it is all
/// zeros.
std::optional<Tensor> zero_point(const Tensor& values, const std::optional<Tensor>& zero);

}  // namespace tandem
