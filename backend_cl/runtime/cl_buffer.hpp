#pragma once

#include <atomic>
#include <deque>

#include "buffer.hpp"
#include "fork.hpp"
#include "runtime/cl_device_options.hpp"
#include "runtime/cl_staging.hpp"

namespace tandem::opencl {

/// A number that no other buffer has had.
std::uint64_t new_buffer_number();

/// Makes device buffers, and keeps a few released ones: a driver's allocation can cost more than a
/// kernel. Reuse needs no wait, since the one queue runs in order.
class CLAllocator : public std::enable_shared_from_this<CLAllocator> {
public:
    CLAllocator(cl::Context context, cl::CommandQueue queue, const CLDeviceOptions& options);

    /// `recycle` is for memory whose size is likely to be wanted again.
    BufferPtr allocate(size_t bytes, bool recycle);

    const cl::CommandQueue& queue() const { return queue_; }

    /// The way for a transfer of this size, or null if that is the driver's own.
    CLStaging* staging_for(size_t bytes);

    void release(cl::Buffer buffer, size_t bytes, bool recycle) noexcept;

    /// In use, or kept as spares.
    size_t held_bytes();

private:
    cl::Buffer take_spare(size_t bytes);
    cl::Buffer create(size_t bytes);

    cl::Context context_;
    cl::CommandQueue queue_;
    size_t max_allocation_;
    size_t max_spare_bytes_;
    Mutex mutex_;
    std::deque<std::pair<size_t, cl::Buffer>> spares_;  ///< The oldest first.
    size_t spare_bytes_ = 0;
    std::atomic<size_t> used_bytes_ = 0;
    bool discrete_;
    std::optional<CLStaging> staging_;
};

class CLBuffer final : public Buffer {
public:
    /// `bytes` is 0 for a user's buffer.
    CLBuffer(std::shared_ptr<CLAllocator> allocator, cl::Buffer buffer, size_t bytes,
             bool recycle = false);
    ~CLBuffer() override;

    const cl::Buffer& handle() const { return buffer_; }
    std::uint64_t number() const { return number_; }

    void write(size_t offset, std::span<const std::byte> bytes) override;
    void read(size_t offset, std::span<std::byte> bytes) const override;
    bool overlaps(const Buffer& other) const override;

private:
    std::shared_ptr<CLAllocator> allocator_;
    cl::Buffer buffer_;
    size_t bytes_;
    bool recycle_;
    std::uint64_t number_ = new_buffer_number();
};

}  // namespace tandem::opencl
