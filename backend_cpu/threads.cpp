#include "threads.hpp"

#include <algorithm>
#include <atomic>

#include "machine.hpp"
#include "tbb_calls.hpp"

namespace tandem::cpu {
namespace {

/// It heeds the process's affinity.
int processors() {
    static const int count = tbb_calls().default_concurrency();
    return count;
}

void run_in_callers_arena(const Job& job, int threads) {
    std::atomic<int64_t> next = 0;
    tbb_calls().parallel_for(threads, [&](int thread) {
        for (int64_t task = next++; task < job.tasks; task = next++) {
            job.function(job.context, task, thread);
        }
    });
}

}  // namespace

// oneTBB has no more workers than the process has processors, and warns if asked for more.
Threads::Threads(int count)
    : count_(count == 1 ? 1 : std::min(count > 0 ? count : processor_quota(), processors())),
      pool_(count_ > 1 ? std::make_unique<ThreadPool>(count_) : nullptr) {}

void Threads::run_parallel(const Job& job) const {
    const int allowed = has_lost_workers() ? processors() : tbb_calls().arena_concurrency();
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
