#include "arena_pool.hpp"

namespace tandem {

ArenaPool::Arena ArenaPool::acquire(Backend& backend, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    Arena arena;
    if (!idle_.empty()) {
        arena = std::move(idle_.back());
        idle_.pop_back();
    }
    if (!arena.buffer || arena.bytes < bytes) {
        // Inputs that grow a little each time must not need a new arena each time.
        // The host takes memory only for the pages that are touched.
        const bool is_paged = backend.info().kind == DeviceKind::cpu && bytes < size_t{256} << 20;
        arena.bytes =
            arena.buffer && is_paged ? 2 * bytes : std::max(bytes, arena.bytes + arena.bytes / 8);
        arena.buffer.reset();
        arena.buffer = backend.allocate(arena.bytes);
    }
    return arena;
}

void ArenaPool::release(Arena arena) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(arena));
}

}  // namespace tandem
