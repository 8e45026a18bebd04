#include "runtime/cl_buffer.hpp"

#include <algorithm>
#include <atomic>

#include "fail.hpp"

namespace tandem::opencl {
namespace {

/// A smaller transfer gains less from overlapping than the waits for events cost.
constexpr size_t least_streamed_bytes = size_t{2} << 20;

bool is_pending(const cl::Event& event) {
    return event() != nullptr && event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE;
}

}  // namespace

std::uint64_t new_buffer_number() {
    static std::atomic<std::uint64_t> last = 0;
    return ++last;
}

CLAllocator::CLAllocator(cl::Context context, cl::Device device, cl::CommandQueue queue,
                         const CLDeviceOptions& options)
    : context_(std::move(context)),
      device_(std::move(device)),
      queue_(std::move(queue)),
      max_allocation_(options.max_allocation),
      max_spare_bytes_(options.global_bytes / 16),
      discrete_(options.discrete) {}

const cl::CommandQueue& CLAllocator::transfer_queue() {
    const std::scoped_lock lock(mutex_);
    if (transfer_queue_() == nullptr) {
        transfer_queue_ = CLQueue(context_, device_, 0).handle;
    }
    return transfer_queue_;
}

CLStaging* CLAllocator::staging_for(size_t bytes) {
    if (!discrete_ || bytes < CLStaging::least_bytes) {
        return nullptr;
    }
    const std::scoped_lock lock(mutex_);
    if (!staging_) {
        staging_.emplace(context_, queue_);
    }
    return staging_->usable() ? &*staging_ : nullptr;
}

BufferPtr CLAllocator::allocate(size_t bytes, bool recycle) {
    if (bytes > max_allocation_) {
        fail(ErrorCode::out_of_memory,
             "cannot allocate {} bytes: the device's largest buffer is {}", bytes, max_allocation_);
    }
    bytes = std::max<size_t>(bytes, 1);  // OpenCL has no empty buffers.
    std::optional<CLMemory> spare = take_spare(bytes);
    CLMemory memory = spare ? std::move(*spare) : CLMemory{create(bytes), bytes, true};
    used_bytes_ += bytes;
    return std::make_shared<CLBuffer>(shared_from_this(), std::move(memory), recycle);
}

size_t CLAllocator::held_bytes() {
    const std::scoped_lock lock(mutex_);
    return used_bytes_ + spare_bytes_;
}

std::optional<CLMemory> CLAllocator::take_spare(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    // A stream of inputs takes turns between two buffers, so that one arrives as the other is read.
    auto chosen = spares_.end();
    int pending = 0;
    for (auto spare = spares_.end(); spare != spares_.begin();) {
        --spare;
        if (spare->bytes == bytes && (!is_pending(spare->last_use) || ++pending == 2)) {
            chosen = spare;
            break;
        }
    }
    if (chosen == spares_.end()) {
        return std::nullopt;
    }
    CLMemory memory = std::move(*chosen);
    spares_.erase(chosen);
    spare_bytes_ -= bytes;
    return memory;
}

cl::Event CLAllocator::mark() const {
    cl::Event event;
    check(queue_.enqueueMarkerWithWaitList(nullptr, &event), "mark a place in a queue");
    check(queue_.flush(), "start its work");
    return event;
}

void CLAllocator::await_transfers() const {
    std::vector<cl::Event> end(1);
    check(transfer_queue_.enqueueMarkerWithWaitList(nullptr, end.data()),
          "mark a place in a queue");
    check(transfer_queue_.flush(), "copy to the device");
    check(queue_.enqueueMarkerWithWaitList(&end), "wait for a copy to the device");
}

void CLAllocator::end_run(std::span<Buffer* const> inputs, std::span<Buffer* const> new_outputs) {
    const auto has_arrived = [](Buffer* input) {
        return input != nullptr && static_cast<CLBuffer*>(input)->has_arrived_.exchange(false);
    };
    if (std::ranges::count_if(inputs, has_arrived) == 0) {
        return;
    }
    const cl::Event end = mark();
    for (Buffer* output : new_outputs) {
        static_cast<CLBuffer*>(output)->last_use_ = end;
        static_cast<CLBuffer*>(output)->is_settled_ = true;
    }
}

cl::Buffer CLAllocator::create(size_t bytes) {
    // Where memory is unified, this is what lets the host map a buffer with no copy.
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (discrete_ ? 0 : CL_MEM_ALLOC_HOST_PTR);
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(context_, flags, bytes, nullptr, &status);
    if (status != CL_SUCCESS) {
        const std::scoped_lock lock(mutex_);
        spares_.clear();
        spare_bytes_ = 0;
        buffer = cl::Buffer(context_, flags, bytes, nullptr, &status);
    }
    check(status, fmt::format("allocate {} bytes", bytes));
    return buffer;
}

void CLAllocator::release(CLMemory memory, bool recycle, bool settle) noexcept {
    constexpr size_t max_spares = 32;
    used_bytes_ -= memory.bytes;
    if (!recycle) {
        return;
    }
    try {
        memory.last_use = settle ? mark() : cl::Event();
        memory.is_settled = settle;
        const std::scoped_lock lock(mutex_);
        spare_bytes_ += spares_.emplace_back(std::move(memory)).bytes;
        while (spares_.size() > max_spares || spare_bytes_ > max_spare_bytes_) {
            spare_bytes_ -= spares_.front().bytes;
            spares_.pop_front();
        }
    } catch (const std::exception&) {
        return;  // With no room to keep it, the buffer is released.
    }
}

CLBuffer::CLBuffer(std::shared_ptr<CLAllocator> allocator, CLMemory memory, bool recycle)
    : allocator_(std::move(allocator)),
      buffer_{std::move(memory.buffer), new_buffer_number()},
      bytes_(memory.bytes),
      recycle_(recycle),
      is_settled_(memory.is_settled),
      last_use_(std::move(memory.last_use)) {}

CLBuffer::~CLBuffer() {
    allocator_->release({std::move(buffer_.handle), bytes_}, recycle_, is_streamed_);
}

const cl::CommandQueue& CLBuffer::await_last_use() const {
    if (last_use_() != nullptr) {
        check(last_use_.wait(), "finish its work");
    }
    return allocator_->transfer_queue();
}

HostBufferPtr CLBuffer::map(const std::shared_ptr<CLBuffer>& buffer, size_t bytes) {
    const cl::Buffer& handle = buffer->bound().handle;
    if (bytes == 0) {
        return std::make_shared<HostBuffer>(0);
    }
    cl_int status = CL_SUCCESS;
    void* address = buffer->allocator_->queue().enqueueMapBuffer(
        handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, nullptr, nullptr, &status);
    check(status, "map a buffer");
    buffer->is_mapped_ = true;
    const std::shared_ptr<void> mapping(address, [buffer](void* mapped) {
        buffer->allocator_->queue().enqueueUnmapMemObject(buffer->buffer_.handle, mapped);
        buffer->is_mapped_ = false;
    });
    return std::make_shared<HostBuffer>(std::span(static_cast<std::byte*>(address), bytes),
                                        HostBuffer::Access::writable, mapping);
}

BufferPtr CLBuffer::as_image(cl_channel_type type, size_t width, size_t height) const {
    const cl::CommandQueue& queue = allocator_->queue();
    const cl_image_format format{CL_RGBA, type};
    cl_image_desc description{};
    description.image_type = CL_MEM_OBJECT_IMAGE2D;
    description.image_width = width;
    description.image_height = height;
    cl_int status = CL_SUCCESS;
    const cl::Buffer image(clCreateImage(ask<cl::Context>(queue, CL_QUEUE_CONTEXT)(),
                                         CL_MEM_READ_ONLY, &format, &description, nullptr,
                                         &status));
    check(status, "create an image");
    const std::array<size_t, 3> origin{};
    const std::array<size_t, 3> region{width, height, 1};
    check(clEnqueueCopyBufferToImage(queue(), bound().handle(), image(), 0, origin.data(),
                                     region.data(), 0, nullptr, nullptr),
          "fill an image");
    return std::make_shared<CLBuffer>(allocator_, CLMemory{image});
}

void CLBuffer::write(size_t offset, std::span<const std::byte> bytes) {
    require_unmapped();
    CLStaging* staging = allocator_->staging_for(bytes.size());
    if (staging != nullptr && recycle_ && bytes.size() >= least_streamed_bytes) {
        has_arrived_ = is_streamed_ = true;
        if (is_settled_) {
            const cl::CommandQueue& queue = await_last_use();
            try {
                staging->write(queue, buffer_.handle, offset, bytes);
            } catch (const Error&) {
                queue.finish();  // The memory is about to be reused on the other queue.
                throw;
            }
            is_settled_ = false;
            return allocator_->await_transfers();
        }
    }
    if (staging != nullptr) {
        staging->write(allocator_->queue(), bound().handle, offset, bytes);
    } else if (!bytes.empty()) {
        check(allocator_->queue().enqueueWriteBuffer(bound().handle, CL_TRUE, offset, bytes.size(),
                                                     bytes.data()),
              "copy to the device");
    }
}

void CLBuffer::read(size_t offset, std::span<std::byte> bytes) const {
    require_unmapped();
    const cl::CommandQueue& queue =
        is_settled_ && last_use_() != nullptr ? await_last_use() : allocator_->queue();
    if (CLStaging* staging = allocator_->staging_for(bytes.size())) {
        staging->read(queue, buffer_.handle, offset, bytes);
    } else if (!bytes.empty()) {
        check(queue.enqueueReadBuffer(buffer_.handle, CL_TRUE, offset, bytes.size(), bytes.data()),
              "copy from the device");
    }
}

bool CLBuffer::overlaps(const Buffer& other) const {
    const auto* device = dynamic_cast<const CLBuffer*>(&other);
    return device != nullptr && device->buffer_.handle() == buffer_.handle();
}

}  // namespace tandem::opencl
