#pragma once

#include "stopwatch.hpp"

namespace tandem::opencl {

/// What the tuner times candidates and its budget by. Tests set one that no load can disturb.
inline Clock tuning_clock = host_clock;

}  // namespace tandem::opencl
