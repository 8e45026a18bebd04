#pragma once

#include <memory>

#include "thread_pool.hpp"
#include "window.hpp"

namespace tandem::cpu {

/// A fixed number of oneTBB threads, shared by all who run kernels on one device. A caller inside a
/// `task_arena` smaller than the machine gets that arena's threads instead.
class Threads {
public:
    /// 0 means all that the process's affinity and quota allow.
    explicit Threads(int count);

    int count() const { return count_; }

    /// Calls `body(task, thread)` for each task. Calls that overlap have different `thread`s,
    /// all below `count()`.
    template <class Body>
    void run(int64_t tasks, const Body& body) const {
        if (tasks <= 1 || count_ == 1) {
            for (int64_t task = 0; task < tasks; ++task) {
                body(task, 0);
            }
            return;
        }
        const auto call = [](const void* context, int64_t task, int thread) {
            (*static_cast<const Body*>(context))(task, thread);
        };
        run_parallel({tasks, &body, call});
    }

    /// Calls `body(piece)` for pieces that make up a window. `cost` is about the elements that one
    /// of its steps reads: little work is not worth waking a thread for.
    template <class Body>
    void split(const Window& window, int64_t cost, const Body& body) const {
        split_among(window, cost, [&](const Window& piece, int) { body(piece); });
    }

    /// The same with `body(piece, thread)`.
    template <class Body>
    void split_among(const Window& window, int64_t cost, const Body& body) const {
        const int64_t parts = parts_for(window.steps(), cost);
        run(parts, [&](int64_t part, int thread) {
            if (const Window piece = window.split(part, parts); !piece.empty()) {
                body(piece, thread);
            }
        });
    }

private:
    void run_parallel(const Job& job) const;
    int64_t parts_for(int64_t steps, int64_t cost) const;

    int count_;
    std::unique_ptr<ThreadPool> pool_;
};

}  // namespace tandem::cpu
