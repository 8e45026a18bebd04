#include "threads.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <climits>

namespace tandem::cpu {

struct Threads::Arena {
    tbb::task_arena arena;
};

// oneTBB has no more workers than the process has processors, and warns if asked for more.
Threads::Threads(int count)
    : count_(count == 1 ? 1
                        : std::min(count > 0 ? count : INT_MAX, tbb::info::default_concurrency())),
      arena_(count_ > 1 ? new Arena{tbb::task_arena(count_)} : nullptr) {}

Threads::~Threads() = default;

void Threads::run_parallel(int64_t tasks, const void* context, Task task) const {
    const auto run_range = [&](const tbb::blocked_range<int64_t>& range) {
        const int thread = tbb::this_task_arena::current_thread_index();
        for (int64_t i = range.begin(); i < range.end(); ++i) {
            task(context, i, thread);
        }
    };
    const auto grain = static_cast<size_t>(ceil_div(tasks, int64_t{16} * count_));
    arena_->arena.execute([&] {
        // Isolated from the caller's task group, whose cancellation would skip part of the output.
        tbb::task_group_context group(tbb::task_group_context::isolated);
        tbb::parallel_for(tbb::blocked_range<int64_t>(0, tasks, grain), run_range,
                          tbb::simple_partitioner(), group);
    });
}

int64_t Threads::parts_for(int64_t steps, int64_t cost) const {
    constexpr int64_t least_work = 16384;
    const int64_t parts = std::min(steps, steps * std::max<int64_t>(cost, 1) / least_work);
    if (count_ == 1 || parts <= 1) {
        return 1;
    }
    return parts < count_ ? parts : std::min<int64_t>(parts / count_, 4) * count_;
}

}  // namespace tandem::cpu
