#pragma once

#include <map>
#include <set>

#include "buffer.hpp"

namespace tandem {

/// Lays out blocks that come and go in one buffer. Offsets are multiples of `tensor_alignment`.
class ArenaLayout {
public:
    /// The offset of the smallest gap that holds the block, or else the end.
    size_t reserve(size_t bytes);
    void release(size_t offset);

    /// The size of a buffer that holds every block reserved so far.
    size_t bytes() const { return bytes_; }

private:
    std::map<size_t, size_t> live_;             ///< From a block's start to its end.
    std::set<std::pair<size_t, size_t>> gaps_;  ///< The size and start of each between live blocks.
    size_t bytes_ = 0;
};

}  // namespace tandem
