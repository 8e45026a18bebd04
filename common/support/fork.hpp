// A child of `fork` has its parent's memory but only one of its threads, so it must never wait for
// any of the others.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace tandem {

/// 1 in the process that loaded the library, 2 in its children, and so on.
std::uint32_t process_generation();

/// The process that first used something that has threads of its own, such as a driver.
class FirstUse {
public:
    /// Records a use, and says whether the first was in an ancestor of this process.
    bool was_before_fork();

private:
    std::atomic<std::uint32_t> generation_ = 0;
};

/// Counts the threads that hold a lock or wait for it.
class LockUsers {
public:
    /// Throws if any of them was left behind by a fork.
    void enter();
    void leave() { --state_; }

private:
    std::atomic<std::uint64_t> state_ = 0;  ///< Their generation above their count.
};

/// A mutex that throws instead of waiting for a thread that does not exist in this process.
template <class Plain>
class ForkAware {
public:
    void lock() {
        users_.enter();
        plain_.lock();
    }

    void unlock() {
        plain_.unlock();
        users_.leave();
    }

private:
    LockUsers users_;
    Plain plain_;
};

using Mutex = ForkAware<std::mutex>;
using RecursiveMutex = ForkAware<std::recursive_mutex>;

}  // namespace tandem
