#include "arena_layout.hpp"

#include <algorithm>

namespace tandem {

size_t ArenaLayout::reserve(size_t bytes) {
    const size_t size = aligned_size(std::max<size_t>(bytes, 1));
    size_t offset = live_.empty() ? 0 : live_.rbegin()->second;
    if (const auto gap = gaps_.lower_bound({size, 0}); gap != gaps_.end()) {
        offset = gap->second;
        gaps_.insert({gap->first - size, offset + size});
        gaps_.erase(gap);
    }
    live_[offset] = offset + size;
    bytes_ = std::max(bytes_, offset + size);
    return offset;
}

void ArenaLayout::release(size_t offset) {
    const auto block = live_.find(offset);
    const size_t free_from = block == live_.begin() ? 0 : std::prev(block)->second;
    gaps_.erase({offset - free_from, free_from});
    if (const auto next = std::next(block); next != live_.end()) {
        gaps_.erase({next->first - block->second, block->second});
        gaps_.insert({next->first - free_from, free_from});
    }
    live_.erase(block);
}

}  // namespace tandem
