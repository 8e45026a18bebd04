#include "tuning/static_tuning.hpp"

namespace tandem::opencl {
namespace {

using Vendor = GPUTarget::Vendor;
using Architecture = GPUTarget::Architecture;

/// For GPUs with many registers and fast local memory.
std::vector<GemmTile> large_tiles() {
    return {
        {.m = 128, .n = 64, .k = 16, .item_m = 8, .item_n = 8, .speed = 0.85},
        {.m = 64, .n = 64, .k = 16, .item_m = 8, .item_n = 4, .speed = 0.72},
        {.m = 128, .n = 32, .k = 16, .item_m = 8, .item_n = 4, .speed = 0.62},
        {.m = 32, .n = 32, .k = 16, .item_m = 4, .item_n = 4, .speed = 0.45},
    };
}

/// An item with 128 sums needs over 200 registers, which NVIDIA's have.
std::vector<GemmTile> nvidia_tiles() {
    std::vector<GemmTile> tiles = large_tiles();
    tiles.insert(tiles.begin(),
                 {.m = 128, .n = 128, .k = 8, .item_m = 16, .item_n = 8, .speed = 1});
    return tiles;
}

/// Groups of 64 items with 16 or 32 sums each, which every GPU has room for.
std::vector<GemmTile> small_tiles() {
    return {
        {.m = 64, .n = 32, .k = 8, .item_m = 8, .item_n = 4, .speed = 1.0},
        {.m = 32, .n = 32, .k = 16, .item_m = 4, .item_n = 4, .speed = 0.9},
    };
}

}  // namespace

StaticTuning static_tuning(const GPUTarget& target) {
    // The most specific entries come first. Only NVIDIA's and the CPU's have been measured.
    const std::pair<GPUTarget, StaticTuning> table[] = {
        {{Vendor::nvidia}, {.group_items = 256, .busy_items = 256, .gemm_tiles = nvidia_tiles()}},
        {{Vendor::amd}, {.group_items = 256, .busy_items = 256, .gemm_tiles = large_tiles()}},
        {{Vendor::cpu},
         {.group_items = 64,
          .busy_items = 1,
          .gemm_tiles = {{.m = 32, .n = 32, .k = 16, .item_m = 8, .item_n = 8}}}},
    };
    for (const auto& [key, tuning] : table) {
        if (key.vendor == target.vendor && (key.model.empty() || key.model == target.model) &&
            (key.architecture == Architecture::unknown ||
             key.architecture == target.architecture)) {
            return tuning;
        }
    }
    return {.group_items = 64, .busy_items = 128, .gemm_tiles = small_tiles()};
}

}  // namespace tandem::opencl
