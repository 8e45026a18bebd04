// All that Tandem asks of oneTBB.
//
// A process has one library of each name, and its first definition of each symbol. So a shared
// Tandem that linked the system's oneTBB would keep any newer one from loading, such as that of
// Intel's OpenCL runtime. It opens these calls as a module instead, over a copy of oneTBB with
// another name. If the program links a oneTBB itself, the module binds to that, and shares its
// arenas.
#pragma once

#include <cstddef>
#include <functional>

namespace tandem {

struct TbbCalls {
    int (*default_concurrency)();
    int (*arena_concurrency)();  ///< Of the caller's arena.
    std::size_t (*allowed_parallelism)();

    /// Calls `body` with each number below `count`, in the caller's arena.
    void (*parallel_for)(int count, const std::function<void(int)>& body);

    void* (*new_arena)(int threads);
    void (*delete_arena)(void* arena);
    void (*enqueue)(void* arena, const std::function<void()>& body);
};

const TbbCalls& tbb_calls();

}  // namespace tandem
