#include "tuning/static_tuning.hpp"

namespace tandem::opencl {
namespace {

using Vendor = GPUTarget::Vendor;
using Architecture = GPUTarget::Architecture;

/// For GPUs with many registers and fast local memory.
std::vector<GemmTile> large_tiles() {
    return {
        {.m = 128, .n = 64, .k = 16, .item_m = 8, .item_n = 8, .speed = 0.93},
        {.m = 64, .n = 64, .k = 16, .item_m = 8, .item_n = 4, .speed = 0.75},
        {.m = 128, .n = 32, .k = 16, .item_m = 8, .item_n = 4, .speed = 0.72},
        {.m = 32, .n = 32, .k = 16, .item_m = 4, .item_n = 4, .speed = 0.52},
    };
}

/// A work-item with 128 accumulators needs over 200 registers, which NVIDIA's have. The figures are
/// a least-squares fit to what bench/variants.cpp gives on an H100.
std::vector<GemmTile> nvidia_tiles() {
    // clang-format off
    //       m    n    k   item   speed fixed_k resident
    return {{128, 128, 8,  16, 8, 1.08, 31,     2, 2},
            {128, 64,  16, 8,  8, 0.97, 31,     3, 2},
            {64,  64,  16, 8,  4, 0.79, 11},
            {128, 32,  16, 8,  4, 0.83, 13,     5, 3},
            {32,  32,  16, 4,  4, 0.63, 12}};
    // clang-format on
}

/// Work-groups of 64 work-items with 16 or 32 accumulators each, which every GPU has room for.
std::vector<GemmTile> small_tiles() {
    return {
        {.m = 64, .n = 32, .k = 8, .item_m = 8, .item_n = 4, .speed = 1.0},
        {.m = 32, .n = 32, .k = 16, .item_m = 4, .item_n = 4, .speed = 0.9},
    };
}

std::vector<GemmTile> texture_tiles() {
    return {
        {.m = 32, .n = 64, .k = 4, .item_m = 4, .item_n = 8, .speed = 1.0},
        {.m = 32, .n = 32, .k = 4, .item_m = 4, .item_n = 4, .speed = 0.85},
    };
}

}  // namespace

StaticTuning static_tuning(const GPUTarget& target) {
    constexpr size_t large_launches = size_t{1} << 39;

    // The most specific entries come first. Only NVIDIA's sm_90 has been measured; the others
    // follow from the width of their subgroups and the size of their register files.
    const std::pair<GPUTarget, StaticTuning> table[] = {
        {{Vendor::nvidia, Architecture::unknown, "sm_90"},
         {.group_items = 256,
          .busy_items = 256,
          .gemm_tiles = nvidia_tiles(),
          .conv_pair_k = 32,
          .launch_work = 16 * large_launches,
          .parallel_builds = true}},
        {{Vendor::nvidia},
         {.group_items = 256,
          .busy_items = 256,
          .gemm_tiles = nvidia_tiles(),
          .conv_pair_k = 32,
          .launch_work = large_launches,
          .parallel_builds = true}},
        {{Vendor::amd},
         {.group_items = 256,
          .busy_items = 256,
          .gemm_tiles = large_tiles(),
          .launch_work = large_launches,
          .parallel_builds = true}},
        {{Vendor::arm, Architecture::midgard},
         {.group_items = 32,
          .busy_items = 64,
          .gemm_tiles = {small_tiles().back()},
          .image_tiles = {texture_tiles().back()},
          .has_fma = false}},
        {{Vendor::arm}, {.gemm_tiles = small_tiles(), .image_tiles = texture_tiles()}},
        {{Vendor::qualcomm},
         {.group_items = 128,
          .gemm_tiles = small_tiles(),
          .image_tiles = texture_tiles(),
          .has_fma = false}},
        {{Vendor::intel},
         {.group_items = 128, .gemm_tiles = small_tiles(), .parallel_builds = true}},
        {{Vendor::apple},
         {.group_items = 128, .gemm_tiles = small_tiles(), .true_event_times = false}},
        // It runs work-items side by side in vectors, and takes minutes to compile a large tile.
        {{Vendor::cpu, Architecture::unknown, "llvmpipe"},
         {.busy_items = 1,
          .gemm_tiles = {{.m = 32, .n = 32, .k = 4, .item_m = 4, .item_n = 4}},
          .launch_work = large_launches}},
        {{Vendor::cpu},
         {.busy_items = 1,
          .gemm_tiles = {{.m = 32, .n = 32, .k = 16, .item_m = 8, .item_n = 8}},
          .launch_work = large_launches}},
    };
    for (const auto& [key, tuning] : table) {
        if (key.vendor == target.vendor && (key.model.empty() || key.model == target.model) &&
            (key.architecture == Architecture::unknown ||
             key.architecture == target.architecture)) {
            return tuning;
        }
    }
    return {.gemm_tiles = small_tiles()};
}

}  // namespace tandem::opencl
