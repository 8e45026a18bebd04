#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "tbb_calls.hpp"

namespace tandem {
namespace {

/// The caller may hold a lock that its other tasks want, and its group's cancellation would skip
/// part of the work.
void isolated_for(int count, const std::function<void(int)>& body) {
    tbb::this_task_arena::isolate([&] {
        tbb::task_group_context group(tbb::task_group_context::isolated);
        tbb::parallel_for(0, count, body, group);
    });
}

constexpr TbbCalls calls{
    [] { return tbb::info::default_concurrency(); },
    [] { return tbb::this_task_arena::max_concurrency(); },
    [] { return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism); },
    isolated_for,
    [](int threads) -> void* { return new tbb::task_arena(threads); },
    [](void* arena) { delete static_cast<tbb::task_arena*>(arena); },
    [](void* arena, const std::function<void()>& body) {
        static_cast<tbb::task_arena*>(arena)->enqueue(body);
    }};

}  // namespace

#ifdef TANDEM_TBB_MODULE
extern "C" [[gnu::visibility("default")]] const TbbCalls* const tandem_tbb_calls = &calls;
#else
const TbbCalls& tbb_calls() { return calls; }
#endif

}  // namespace tandem
