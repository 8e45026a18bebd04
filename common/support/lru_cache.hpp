#pragma once

#include <algorithm>
#include <list>
#include <memory>

#include "fork.hpp"

namespace tandem {

/// The entries that were used last, up to a limit. Many threads may use it.
template <class Entry>
class LruCache {
public:
    using Shared = std::shared_ptr<const Entry>;

    explicit LruCache(size_t limit) : limit_(limit) {}

    /// The latest entry that `fits`, or null.
    template <class Test>
    Shared find(Test fits) {
        const std::scoped_lock lock(mutex_);
        const auto found =
            std::ranges::find_if(entries_, [&](const Shared& entry) { return fits(*entry); });
        if (found == entries_.end()) {
            return nullptr;
        }
        entries_.splice(entries_.begin(), entries_, found);
        return *found;
    }

    Shared add(Shared entry) {
        const std::scoped_lock lock(mutex_);
        entries_.push_front(std::move(entry));
        if (entries_.size() > limit_) {
            entries_.pop_back();
        }
        return entries_.front();
    }

private:
    size_t limit_;
    Mutex mutex_;
    std::list<Shared> entries_;
};

}  // namespace tandem
