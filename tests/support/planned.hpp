#pragma once

#include "array.hpp"
#include "support/guarded.hpp"

namespace tandem::test {

using Tensors = std::vector<Tensor>;

/// Seeded values on the CPU.
Tensor constant(const Shape& shape, DType dtype = DType::f32);

/// Checks a function's optimised plan against its unoptimised f32 one on the CPU, and gives the
/// optimised steps, such as "conv+relu". Those that store a 16-bit float end in its name.
std::vector<std::string> checked_steps(const Device& device, const Shape& shape,
                                       const std::function<Tensors(Tensor)>& function,
                                       Precision precision = Precision::f32,
                                       Fusing fusing = Fusing::off);

}  // namespace tandem::test
