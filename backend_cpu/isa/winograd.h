// What the parts of Winograd's F(4x4, 3x3) share. Its points are 0, a, -a, b, -b and infinity.
// These a and b lose about a third as much to rounding as 1 and 2 do.
#pragma once

#include "isa/entries.h"
#include "isa/tile_epilogue.h"
#include "winograd_guard.hpp"

namespace tandem::cpu::TANDEM_ISA::winograd {

inline constexpr int side = winograd_points;
inline constexpr float a = 0.625F;
inline constexpr float b = 1.5F;
inline constexpr float a2 = a * a;
inline constexpr float b2 = b * b;

}  // namespace tandem::cpu::TANDEM_ISA::winograd
