// Bounds on the constants that are folded while a model is walked.
#pragma once

#include <atomic>

#include "handles.hpp"

namespace tandem {

/// Throws if a model's host is to grow a constant of this type out of smaller ones, and it is too
/// large.
void check_folded(const Device& device, const TensorType& type);

/// While it lives, the constants that this thread folds count against a run's `memory_limit`.
class FoldingLimit {
public:
    /// A limit of 0 is none. `held` is what the run has already.
    FoldingLimit(size_t limit, size_t held);
    FoldingLimit(const FoldingLimit&) = delete;
    FoldingLimit& operator=(const FoldingLimit&) = delete;
    ~FoldingLimit();

    /// Memory of a model's host, which counts for as long as it lives.
    static BufferPtr allocate(Backend& host, size_t bytes);

    /// Throws if the thread has a limit, and so much more would pass it.
    static void check(size_t bytes);

private:
    size_t limit_;
    std::shared_ptr<std::atomic<size_t>> used_;
    FoldingLimit* outer_;
};

}  // namespace tandem
