#pragma once

#include <cstdint>
#include <memory>

namespace tandem::cpu {

/// Calls `function(context, task, thread)` for each task.
struct Job {
    std::int64_t tasks;
    const void* context;
    void (*function)(const void* context, std::int64_t task, int thread);
};

/// Whether this process was forked from one that used oneTBB, which it then must not call.
bool has_lost_workers();

/// oneTBB's workers, kept together from one job to the next. A network's layers take as little as
/// ten microseconds, which spawning and joining tasks for each would double.
///
/// Each thread starts on its own part of a job, the same part every time, so that it finds the last
/// layer's results in its own cache. Then it takes from the others. A job never waits for a worker
/// to arrive, and a worker goes back to oneTBB soon after the last job.
class ThreadPool {
public:
    /// The size includes the caller.
    explicit ThreadPool(int size);
    ~ThreadPool();

    /// Any number of threads may call this at once. It rethrows what a task throws.
    void run(const Job& job) const;

private:
    class State;
    std::shared_ptr<State> state_;
    class Workers;
    std::unique_ptr<Workers> workers_;
};

}  // namespace tandem::cpu
