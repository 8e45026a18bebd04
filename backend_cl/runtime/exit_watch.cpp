#include "runtime/exit_watch.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

namespace tandem::opencl {
namespace {

struct Watched {
    std::mutex mutex;
    std::multiset<cl_command_queue> queues;
};

/// Never destroyed. It is null after a fork, when its lock may be held by a thread that has gone.
Watched* watched() {
    static auto* const all = new Watched;
    return CLSymbols::closure() == nullptr ? all : nullptr;
}

void finish_and_close() {
    if (Watched* all = watched()) {
        const std::scoped_lock lock(all->mutex);
        // The exiting thread's thread-local objects are gone already, a driver's among them.
        try {
            if (!all->queues.empty()) {
                std::thread([all] { std::ranges::for_each(all->queues, clFinish); }).join();
            }
        } catch (const std::system_error&) {
            std::fputs("tandem: could not wait for an OpenCL device at exit\n", stderr);
        }
        CLSymbols::close_for_exit();
    }
}

}  // namespace

ExitWatch::ExitWatch(const cl::CommandQueue& queue) : queue_(queue()) {
    if (Watched* all = watched()) {
        const std::scoped_lock lock(all->mutex);
        all->queues.insert(queue_);
    }
    renew();
}

ExitWatch::~ExitWatch() {
    if (Watched* all = watched()) {
        const std::scoped_lock lock(all->mutex);
        all->queues.erase(all->queues.find(queue_));
    }
}

void ExitWatch::renew() {
    // A handler is never taken off again, so their number is bounded.
    static std::atomic<std::int64_t> left = 1000;
    if (--left > 0) {
        std::atexit(finish_and_close);
    }
}

}  // namespace tandem::opencl
