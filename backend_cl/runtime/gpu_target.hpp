#pragma once

#include <string>
#include <string_view>

namespace tandem::opencl {

/// What a device is, as far as the choice of kernels goes.
struct GPUTarget {
    enum class Vendor { unknown, arm, qualcomm, nvidia, amd, intel, apple, cpu };
    enum class Architecture { unknown, midgard, bifrost, valhall, fifth_generation };

    Vendor vendor = Vendor::unknown;
    Architecture architecture = Architecture::unknown;
    std::string model{};  ///< "g76", "a740" or "sm_90". Empty if it is not known.

    /// `compute_capability` is NVIDIA's, such as 90, or 0.
    static GPUTarget identify(std::string_view name, std::string_view vendor, bool is_cpu,
                              int compute_capability);

    /// NVIDIA's, and 0 for any other.
    int compute_capability() const;

    bool operator==(const GPUTarget&) const = default;
};

/// "arm bifrost g76", "nvidia sm_90" or "unknown"
std::string to_string(const GPUTarget& target);

}  // namespace tandem::opencl
