#include "threads.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>

#include "machine.hpp"

namespace tandem::cpu {
namespace {

/// It heeds the process's affinity.
int processors() {
    static const int count = tbb::info::default_concurrency();
    return count;
}

void run_in_callers_arena(const Job& job, int threads) {
    std::atomic<int64_t> next = 0;
    const auto work = [&](int thread) {
        for (int64_t task = next++; task < job.tasks; task = next++) {
            job.function(job.context, task, thread);
        }
    };
    // The caller may hold a lock that its other tasks want, and its group's cancellation would skip
    // part of the output.
    tbb::this_task_arena::isolate([&] {
        tbb::task_group_context group(tbb::task_group_context::isolated);
        tbb::parallel_for(0, threads, work, group);
    });
}

}  // namespace

// oneTBB has no more workers than the process has processors, and warns if asked for more.
Threads::Threads(int count)
    : count_(count == 1 ? 1 : std::min(count > 0 ? count : processor_quota(), processors())),
      pool_(count_ > 1 ? std::make_unique<ThreadPool>(count_) : nullptr) {}

void Threads::run_parallel(const Job& job) const {
    const int allowed = has_lost_workers() ? processors() : tbb::this_task_arena::max_concurrency();
    if (allowed < processors()) {
        run_in_callers_arena(job, std::min(allowed, count_));
    } else {
        pool_->run(job);
    }
}

int64_t Threads::parts_for(int64_t steps, int64_t cost) const {
    constexpr int64_t least_work = 8192;
    const int64_t parts = std::min(steps, steps * std::max<int64_t>(cost, 1) / least_work);
    if (count_ == 1 || parts <= 1) {
        return 1;
    }
    return parts < count_ ? parts : std::min<int64_t>(parts / count_, 4) * count_;
}

}  // namespace tandem::cpu
