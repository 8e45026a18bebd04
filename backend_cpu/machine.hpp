#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "isa/table.hpp"

namespace tandem::cpu {

/// An instruction set, and how many of its further units are used. TANDEM_CPU_ISA takes the name.
struct IsaLevel {
    std::string_view name;
    const IsaTable* table;
    CpuFeature feature;
};

/// Those that this processor runs, from the oldest up to the one named, if one is. Throws if the
/// name is unknown.
std::vector<IsaLevel> supported_levels(std::string_view highest = "");

struct ProcessorNames {
    std::string vendor;
    std::string model;
};
ProcessorNames processor_names();

/// The bytes in one core's data caches.
struct Caches {
    int64_t l1 = 32 << 10;
    int64_t l2 = 512 << 10;
};
const Caches& cache_sizes();

/// How many processors' time the control groups allow a process, rounded up, or else INT_MAX. The
/// arguments are the file that lists its groups, and the folder where groups are mounted.
int processor_quota(const std::filesystem::path& groups = "/proc/self/cgroup",
                    const std::filesystem::path& mounts = "/sys/fs/cgroup");

}  // namespace tandem::cpu
