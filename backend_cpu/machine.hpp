#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "isa/table.hpp"

namespace tandem::cpu {

/// The instruction sets that this processor runs, from the oldest.
std::vector<const IsaTable*> supported_isas();

/// The best of them that is not above the one named. Throws if the name is unknown.
const IsaTable& choose_isa(std::string_view highest);

bool has_feature(CpuFeature feature);

/// The best micro-kernel for inputs of a type that this processor runs.
const GemmMicroKernel& micro_kernel_for(const IsaTable& isa, DType inputs = DType::f32);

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
