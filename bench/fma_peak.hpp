#pragma once

#include <string_view>

namespace tandem::bench {

/// Keeps some threads busy with independent multiply-adds in registers, for about 50 ms, in the
/// vectors of an instruction set. Gives the floating-point operations that they did.
double burn_multiply_adds(std::string_view isa, int threads);

}  // namespace tandem::bench
