#pragma once

#include <atomic>
#include <deque>

#include "buffer.hpp"
#include "fail.hpp"
#include "fork.hpp"
#include "runtime/cl_device_options.hpp"
#include "runtime/cl_queue.hpp"
#include "runtime/cl_staging.hpp"

namespace tandem::opencl {

/// A number that no other buffer has had.
std::uint64_t new_buffer_number();

/// Device memory. It is settled if the device's queue has no work on it after `last_use`, which may
/// be null. A transfer then waits for that alone, and overlaps the rest on a queue of its own.
struct CLMemory {
    cl::Buffer buffer;
    size_t bytes = 0;  ///< 0 for a user's buffer.
    bool is_settled = false;
    cl::Event last_use{};
};

/// Makes device buffers, and keeps a few released ones: a driver's allocation can cost more than a
/// kernel. Reuse needs no wait, since the one queue for kernels runs in order.
class CLAllocator : public std::enable_shared_from_this<CLAllocator> {
public:
    CLAllocator(cl::Context context, cl::Device device, cl::CommandQueue queue,
                const CLDeviceOptions& options);

    /// `recycle` is for memory whose size is likely to be wanted again.
    BufferPtr allocate(size_t bytes, bool recycle);

    const cl::CommandQueue& queue() const { return queue_; }

    /// The queue for transfers that overlap the work of the other.
    const cl::CommandQueue& transfer_queue();

    /// Has later work on the device's queue wait for what is on the transfer queue.
    void await_transfers() const;

    /// The way for a transfer of this size, or null if that is the driver's own.
    CLStaging* staging_for(size_t bytes);

    /// A run on a large input that has just arrived is taken to be one of a stream. Its outputs are
    /// settled, so that they can be read while the next is at work.
    void end_run(std::span<Buffer* const> inputs, std::span<Buffer* const> new_outputs);

    /// Memory that such an input was in is settled, for a later one.
    void release(CLMemory memory, bool recycle, bool settle) noexcept;

    /// In use, or kept as spares.
    size_t held_bytes();

private:
    std::optional<CLMemory> take_spare(size_t bytes);
    cl::Buffer create(size_t bytes);

    /// Completes after all the work that has been started.
    cl::Event mark() const;

    cl::Context context_;
    cl::Device device_;
    cl::CommandQueue queue_;
    cl::CommandQueue transfer_queue_;
    size_t max_allocation_;
    size_t max_spare_bytes_;
    Mutex mutex_;
    std::deque<CLMemory> spares_;  ///< The oldest first.
    size_t spare_bytes_ = 0;
    std::atomic<size_t> used_bytes_ = 0;
    bool discrete_;
    std::optional<CLStaging> staging_;
};

class CLBuffer final : public Buffer {
public:
    CLBuffer(std::shared_ptr<CLAllocator> allocator, CLMemory memory, bool recycle = false);
    ~CLBuffer() override;

    /// For work on the device's queue.
    const BoundBuffer& bound() const {
        require_unmapped();
        is_settled_.store(false, std::memory_order_relaxed);
        return buffer_;
    }

    /// The first bytes of a buffer, for the host to read and write until it lets go of them.
    static HostBufferPtr map(const std::shared_ptr<CLBuffer>& buffer, size_t bytes);

    /// A copy as a read-only image of four channels. It is good only as a kernel's argument.
    BufferPtr as_image(cl_channel_type type, size_t width, size_t height) const;

    void write(size_t offset, std::span<const std::byte> bytes) override;
    void read(size_t offset, std::span<std::byte> bytes) const override;
    bool overlaps(const Buffer& other) const override;

private:
    friend CLAllocator;

    void require_unmapped() const {
        require(!is_mapped_.load(std::memory_order_relaxed),
                "the tensor is mapped; let go of what `map` gave before it is used");
    }

    /// The transfer queue, once the buffer is ready for that.
    const cl::CommandQueue& await_last_use() const;

    std::shared_ptr<CLAllocator> allocator_;
    BoundBuffer buffer_;
    size_t bytes_;
    bool recycle_;
    mutable std::atomic<bool> is_settled_;
    cl::Event last_use_;
    std::atomic<bool> is_mapped_ = false;
    bool is_streamed_ = false;               ///< It has been given a large input.
    std::atomic<bool> has_arrived_ = false;  ///< And no run has read that yet.
};

}  // namespace tandem::opencl
