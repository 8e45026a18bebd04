// Facts about a request that hold on any backend.
#pragma once

#include "backend.hpp"

namespace tandem {

/// Everything about a request that can change the best way to run it, on one readable line.
/// Tuning files are keyed by this, so a change to its text makes their entries unused.
std::string config_id(const Request& request);

/// The least that a request has to do.
struct Work {
    double operations;  ///< A multiply-add is two. An operator that only moves data has none.
    double bytes;       ///< Each input read once, and the output written once.
};

Work work_of(const Request& request);

}  // namespace tandem
