#pragma once

#include "backend.hpp"
#include "fork.hpp"

namespace tandem {

/// The arenas of one plan, whatever its shapes. Runs that overlap each take their own.
class ArenaPool {
public:
    struct Arena {
        BufferPtr buffer;
        size_t bytes = 0;
    };

    Arena acquire(Backend& backend, size_t bytes);

    /// A device runs in order, so the next run may have an arena before this one has finished.
    void release(Arena arena);

private:
    Mutex mutex_;
    std::vector<Arena> idle_;
};

}  // namespace tandem
