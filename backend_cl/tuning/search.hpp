#pragma once

#include "tuning/cl_tuner.hpp"

namespace tandem::opencl {

struct SearchResult {
    TunedChoice choice;
    TuningResult result;
};

/// Finds one request's fastest variant, and then the best hints for each of its launches. It gives
/// nothing if the device declines the request, and throws if no variant is right.
std::optional<SearchResult> search(CLContext& context, Backend& reference, const Request& request,
                                   TuningMode mode, const std::function<bool()>& go_on);

}  // namespace tandem::opencl
