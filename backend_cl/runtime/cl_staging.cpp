#include "runtime/cl_staging.hpp"

#include <tbb/parallel_for.h>

#include <cstring>
#include <utility>

namespace tandem::opencl {
namespace {

/// One core copies at a fraction of the bus's speed.
void copy_side_by_side(std::byte* to, const std::byte* from, size_t size) {
    constexpr size_t piece = size_t{512} << 10;
    static FirstUse threads;
    if (size <= 2 * piece || threads.was_before_fork()) {
        std::memcpy(to, from, size);
        return;
    }
    tbb::parallel_for(size_t{0}, size, piece, [&](size_t at) {
        std::memcpy(to + at, from + at, std::min(piece, size - at));
    });
}

}  // namespace

CLStaging::CLStaging(const cl::Context& context, cl::CommandQueue queue)
    : queue_(std::move(queue)) {
    cl_int status = CL_SUCCESS;
    pinned_ = cl::Buffer(context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, slots * slot_bytes,
                         nullptr, &status);
    if (status == CL_SUCCESS) {
        memory_ = static_cast<std::byte*>(queue_.enqueueMapBuffer(
            pinned_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, slots * slot_bytes));
    }
}

CLStaging::~CLStaging() {
    if (usable()) {
        queue_.enqueueUnmapMemObject(pinned_, memory_);
        queue_.finish();
    }
}

std::byte* CLStaging::await(size_t slot) {
    if (const cl::Event transfer = std::exchange(transfers_[slot], {}); transfer() != nullptr) {
        check(transfer.wait(), "copy between the host and the device");
    }
    return memory_ + slot * slot_bytes;
}

void CLStaging::write(const cl::Buffer& buffer, size_t offset, std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    for (size_t at = 0; at < bytes.size(); at += slot_bytes) {
        const size_t size = std::min(slot_bytes, bytes.size() - at);
        const size_t slot = next_++ % slots;
        std::byte* memory = await(slot);
        copy_side_by_side(memory, &bytes[at], size);
        check(queue_.enqueueWriteBuffer(buffer, CL_FALSE, offset + at, size, memory, nullptr,
                                        &transfers_[slot]),
              "copy to the device");
        check(queue_.flush(), "copy to the device");
    }
}

void CLStaging::read(const cl::Buffer& buffer, size_t offset, std::span<std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    const auto size_at = [&](size_t at) { return std::min(slot_bytes, bytes.size() - at); };
    for (size_t at = 0, asked = 0; at < bytes.size(); at += slot_bytes) {
        for (; asked < std::min(bytes.size(), at + slots * slot_bytes); asked += slot_bytes) {
            const size_t slot = asked / slot_bytes % slots;
            check(queue_.enqueueReadBuffer(buffer, CL_FALSE, offset + asked, size_at(asked),
                                           await(slot), nullptr, &transfers_[slot]),
                  "copy from the device");
        }
        copy_side_by_side(&bytes[at], await(at / slot_bytes % slots), size_at(at));
    }
}

}  // namespace tandem::opencl
