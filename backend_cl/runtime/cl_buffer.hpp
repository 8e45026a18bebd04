#pragma once

#include <deque>
#include <mutex>

#include "buffer.hpp"
#include "runtime/cl_device_options.hpp"

namespace tandem::opencl {

/// Makes device buffers, and keeps a few released ones: a driver's allocation can cost more than a
/// kernel. Reuse needs no wait, since the one queue runs in order.
class CLAllocator : public std::enable_shared_from_this<CLAllocator> {
public:
    CLAllocator(cl::Context context, cl::CommandQueue queue, const CLDeviceOptions& options);

    /// `recycle` is for memory whose size is likely to be wanted again.
    BufferPtr allocate(size_t bytes, bool recycle);

    const cl::CommandQueue& queue() const { return queue_; }

    void give_back(cl::Buffer buffer, size_t bytes) noexcept;

private:
    cl::Buffer take_spare(size_t bytes);
    cl::Buffer create(size_t bytes);

    cl::Context context_;
    cl::CommandQueue queue_;
    size_t max_allocation_;
    size_t max_spare_bytes_;
    std::mutex mutex_;
    std::deque<std::pair<size_t, cl::Buffer>> spares_;  ///< The oldest first.
    size_t spare_bytes_ = 0;
};

class CLBuffer final : public Buffer {
public:
    /// `recycled_bytes` is the size under which it returns to the allocator, or 0 if it does not.
    CLBuffer(std::shared_ptr<CLAllocator> allocator, cl::Buffer buffer, size_t recycled_bytes);
    ~CLBuffer() override;

    const cl::Buffer& handle() const { return buffer_; }

    void write(size_t offset, std::span<const std::byte> bytes) override;
    void read(size_t offset, std::span<std::byte> bytes) const override;

private:
    std::shared_ptr<CLAllocator> allocator_;
    cl::Buffer buffer_;
    size_t recycled_bytes_;
};

}  // namespace tandem::opencl
