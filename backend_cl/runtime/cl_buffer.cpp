#include "runtime/cl_buffer.hpp"

#include <algorithm>
#include <atomic>

#include "fail.hpp"

namespace tandem::opencl {

std::uint64_t new_buffer_number() {
    static std::atomic<std::uint64_t> last = 0;
    return ++last;
}

CLAllocator::CLAllocator(cl::Context context, cl::CommandQueue queue,
                         const CLDeviceOptions& options)
    : context_(std::move(context)),
      queue_(std::move(queue)),
      max_allocation_(options.max_allocation),
      max_spare_bytes_(options.global_bytes / 16),
      discrete_(options.discrete) {}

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
    cl::Buffer buffer = take_spare(bytes);
    if (buffer() == nullptr) {
        buffer = create(bytes);
    }
    used_bytes_ += bytes;
    return std::make_shared<CLBuffer>(shared_from_this(), std::move(buffer), bytes, recycle);
}

size_t CLAllocator::held_bytes() {
    const std::scoped_lock lock(mutex_);
    return used_bytes_ + spare_bytes_;
}

cl::Buffer CLAllocator::take_spare(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto spare = std::find_if(spares_.rbegin(), spares_.rend(),
                                    [&](const auto& entry) { return entry.first == bytes; });
    if (spare == spares_.rend()) {
        return {};
    }
    cl::Buffer buffer = std::move(spare->second);
    spares_.erase(std::next(spare).base());
    spare_bytes_ -= bytes;
    return buffer;
}

cl::Buffer CLAllocator::create(size_t bytes) {
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status != CL_SUCCESS) {
        const std::scoped_lock lock(mutex_);
        spares_.clear();
        spare_bytes_ = 0;
        buffer = cl::Buffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    }
    check(status, fmt::format("allocate {} bytes", bytes));
    return buffer;
}

void CLAllocator::release(cl::Buffer buffer, size_t bytes, bool recycle) noexcept {
    constexpr size_t max_spares = 32;
    used_bytes_ -= bytes;
    if (!recycle) {
        return;
    }
    try {
        const std::scoped_lock lock(mutex_);
        spares_.emplace_back(bytes, std::move(buffer));
        spare_bytes_ += bytes;
        while (spares_.size() > max_spares || spare_bytes_ > max_spare_bytes_) {
            spare_bytes_ -= spares_.front().first;
            spares_.pop_front();
        }
    } catch (const std::exception&) {
        return;  // With no room to keep it, the buffer is released.
    }
}

CLBuffer::CLBuffer(std::shared_ptr<CLAllocator> allocator, cl::Buffer buffer, size_t bytes,
                   bool recycle)
    : allocator_(std::move(allocator)),
      buffer_(std::move(buffer)),
      bytes_(bytes),
      recycle_(recycle) {}

CLBuffer::~CLBuffer() { allocator_->release(std::move(buffer_), bytes_, recycle_); }

void CLBuffer::write(size_t offset, std::span<const std::byte> bytes) {
    if (CLStaging* staging = allocator_->staging_for(bytes.size())) {
        staging->write(buffer_, offset, bytes);
    } else if (!bytes.empty()) {
        check(allocator_->queue().enqueueWriteBuffer(buffer_, CL_TRUE, offset, bytes.size(),
                                                     bytes.data()),
              "copy to the device");
    }
}

void CLBuffer::read(size_t offset, std::span<std::byte> bytes) const {
    if (CLStaging* staging = allocator_->staging_for(bytes.size())) {
        staging->read(buffer_, offset, bytes);
    } else if (!bytes.empty()) {
        check(allocator_->queue().enqueueReadBuffer(buffer_, CL_TRUE, offset, bytes.size(),
                                                    bytes.data()),
              "copy from the device");
    }
}

bool CLBuffer::overlaps(const Buffer& other) const {
    const auto* device = dynamic_cast<const CLBuffer*>(&other);
    return device != nullptr && device->buffer_() == buffer_();
}

}  // namespace tandem::opencl
