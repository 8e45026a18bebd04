#pragma once

#include <memory>

#include "window.hpp"

namespace tandem::cpu {

/// A fixed number of oneTBB threads, shared by all who run kernels on one device.
class Threads {
public:
    /// 0 means all that the process may use.
    explicit Threads(int count);
    ~Threads();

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
        run_parallel(tasks, &body, [](const void* context, int64_t task, int thread) {
            (*static_cast<const Body*>(context))(task, thread);
        });
    }

    /// Calls `body(piece)` for pieces that make up a window. `cost` is about the elements that one
    /// of its steps reads: little work is not worth waking a thread for.
    template <class Body>
    void split(const Window& window, int64_t cost, const Body& body) const {
        const int64_t parts = parts_for(window.steps(), cost);
        run(parts, [&](int64_t part, int) {
            if (const Window piece = window.split(part, parts); !piece.empty()) {
                body(piece);
            }
        });
    }

private:
    using Task = void (*)(const void* context, int64_t task, int thread);

    void run_parallel(int64_t tasks, const void* context, Task task) const;
    int64_t parts_for(int64_t steps, int64_t cost) const;

    struct Arena;
    int count_;
    std::unique_ptr<Arena> arena_;
};

}  // namespace tandem::cpu
