#pragma once

#include "backend.hpp"

namespace tandem {

/// Everything about a request that can change the best way to run it, on one readable line.
/// Tuning files are keyed by this, so a change to its text makes their entries unused.
std::string config_id(const Request& request);

}  // namespace tandem
