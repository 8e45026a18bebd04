#pragma once

#include "reports.hpp"

namespace tandem::cli {

/// What a device's owner can send in: the device, its verdicts, a self-test's results, and the
/// speed of a few operators. It is JSON, and has no path in it.
std::string device_report(const Device& device, const std::vector<JUnitCase>& results);

}  // namespace tandem::cli
