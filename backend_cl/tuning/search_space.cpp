#include "tuning/search_space.hpp"

#include <bit>
#include <limits>

namespace tandem::opencl {
namespace {

std::set<size_t> sizes_along(size_t axis, TuningMode mode, size_t global) {
    if (global == 1) {
        return {1};
    }
    if (mode == TuningMode::rapid) {
        return axis == 0 ? std::set<size_t>{1, 2, 8, 32} : std::set<size_t>{1, 2};
    }
    std::set<size_t> sizes;
    for (size_t size = 1; size <= (axis == 0 ? 64 : 32); ++size) {
        const bool usual = (std::has_single_bit(size) && size < 2 * global) || global % size == 0;
        if (usual || mode == TuningMode::exhaustive) {
            sizes.insert(size);
        }
    }
    return sizes;
}

}  // namespace

std::vector<WorkSize> local_sizes(TuningMode mode, const WorkSize& global,
                                  const GroupLimits& limits, size_t preferred_multiple,
                                  bool dummy_work_items) {
    std::set<size_t> along_x = sizes_along(0, mode, global[0]);
    for (size_t size = std::max<size_t>(preferred_multiple, 1);
         size <= limits.items && global[0] > 1;) {
        along_x.insert(size);
        // Every multiple of a CPU device's 8, up to its 4096, would be hundreds.
        size += mode == TuningMode::rapid
                    ? size
                    : std::max({preferred_multiple, std::bit_floor(size) / 4, size_t{1}});
    }
    std::vector<WorkSize> sizes;
    for (const size_t x : along_x) {
        for (const size_t y : sizes_along(1, mode, global[1])) {
            for (const size_t z : sizes_along(2, mode, global[2])) {
                if (plan_launch(global, {x, y, z}, limits, dummy_work_items).local ==
                    WorkSize{x, y, z}) {
                    sizes.push_back({x, y, z});
                }
            }
        }
    }
    return sizes;
}

std::vector<int> batch_size_modifiers(TuningMode mode) {
    std::vector<int> modifiers;
    for (int size = 1; size <= static_cast<int>(mode); ++size) {
        modifiers.insert(modifiers.end(), {-size, size});
    }
    return modifiers;
}

size_t variants_to_try(TuningMode mode) {
    return mode == TuningMode::rapid    ? 4
           : mode == TuningMode::normal ? 32
                                        : std::numeric_limits<size_t>::max();
}

}  // namespace tandem::opencl
