#pragma once

#include <mutex>
#include <vector>

#include "buffer.hpp"

namespace tandem::cpu {

/// Keeps the last few large buffers for the next tensors of about their sizes. The C library would
/// give their pages back to the system, and faulting those in again takes longer than most
/// operators.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
public:
    BufferPool();

    BufferPtr allocate(size_t bytes);

private:
    using Owned = std::unique_ptr<HostBuffer>;

    Owned take(size_t bytes);
    void keep(Owned buffer);

    std::mutex mutex_;  ///< Nobody waits for it: whoever finds it taken does without the pool.
    std::vector<Owned> idle_;  ///< The newest first.
    size_t idle_bytes_ = 0;
    Owned large_;  ///< Too large for the list. It goes before the pool asks for new memory.
};

}  // namespace tandem::cpu
