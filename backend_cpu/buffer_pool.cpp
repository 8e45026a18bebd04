#include "buffer_pool.hpp"

#include <algorithm>
#include <bit>

namespace tandem::cpu {
namespace {

constexpr size_t least_bytes = size_t{128} << 10;
constexpr size_t most_idle_bytes = size_t{48} << 20;
constexpr size_t most_idle = 16;
constexpr size_t most_bytes = size_t{128} << 20;

}  // namespace

// Keeping a buffer is part of a destructor, and must not allocate.
BufferPool::BufferPool() { idle_.reserve(most_idle + 1); }

BufferPtr BufferPool::allocate(size_t bytes) {
    if (bytes < least_bytes || bytes > most_bytes) {
        return std::make_shared<HostBuffer>(bytes);
    }
    // Sizes are rounded up, by at most an eighth, so that lengths that vary can share buffers.
    const size_t unit = std::bit_floor(bytes) / 8;
    const HostBufferPtr whole(take((bytes + unit - 1) / unit * unit).release(),
                              [pool = weak_from_this()](HostBuffer* released) {
                                  Owned buffer(released);
                                  if (const auto alive = pool.lock()) {
                                      alive->keep(std::move(buffer));
                                  }
                              });
    return std::make_shared<HostBuffer>(whole->bytes().first(bytes), HostBuffer::Access::writable,
                                        whole);
}

BufferPool::Owned BufferPool::take(size_t bytes) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
        if (large_ && large_->bytes().size() == bytes) {
            return std::move(large_);
        }
        const auto found =
            std::ranges::find(idle_, bytes, [](const Owned& idle) { return idle->bytes().size(); });
        if (found != idle_.end()) {
            Owned buffer = std::move(*found);
            idle_.erase(found);
            idle_bytes_ -= bytes;
            return buffer;
        }
        large_.reset();
    }
    return std::make_unique<HostBuffer>(bytes);
}

void BufferPool::keep(Owned buffer) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
        return;
    }
    if (buffer->bytes().size() > most_idle_bytes / 2) {
        large_ = std::move(buffer);
        return;
    }
    idle_bytes_ += buffer->bytes().size();
    idle_.insert(idle_.begin(), std::move(buffer));
    while (idle_.size() > most_idle || idle_bytes_ > most_idle_bytes) {
        idle_bytes_ -= idle_.back()->bytes().size();
        idle_.pop_back();
    }
}

}  // namespace tandem::cpu
