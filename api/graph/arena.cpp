#include "graph/arena.hpp"

#include <algorithm>
#include <optional>

#include "buffer.hpp"

namespace tandem {

size_t ArenaLayout::reserve(size_t bytes) {
    const size_t size = aligned_size(std::max<size_t>(bytes, 1));
    std::optional<size_t> best;
    size_t best_gap = 0;
    size_t free_from = 0;
    for (const auto& [start, end] : live_) {
        const size_t gap = start - free_from;
        if (gap >= size && (!best || gap < best_gap)) {
            best = free_from;
            best_gap = gap;
        }
        free_from = end;
    }
    const size_t offset = best.value_or(free_from);
    live_[offset] = offset + size;
    bytes_ = std::max(bytes_, offset + size);
    return offset;
}

void ArenaLayout::release(size_t offset) { live_.erase(offset); }

}  // namespace tandem
