#pragma once

#include "json.hpp"
#include "options.hpp"

namespace tandem::cli {

/// Each step's median over several profiled runs.
std::vector<StepProfile> median_profile(const std::function<std::vector<StepProfile>()>& profile);

/// Each step, and then the totals by kind.
void print_profile(const std::vector<StepProfile>& steps);
Json json_of(const std::vector<StepProfile>& steps);

/// The totals for each main operator, from the slowest.
Json kinds_of(const std::vector<StepProfile>& steps);

/// Writes the steps end to end in Chrome's trace event format, which Perfetto opens.
void write_trace(const std::filesystem::path& path, const Device& device,
                 const std::vector<StepProfile>& steps);

}  // namespace tandem::cli
