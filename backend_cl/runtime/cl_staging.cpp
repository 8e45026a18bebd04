#include "runtime/cl_staging.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstring>
#include <utility>

namespace tandem::opencl {
namespace {

/// One core copies at a fraction of the bus's speed.
template <class Body>
void side_by_side(size_t first, size_t end, const Body& body) {
    static FirstUse threads;
    if (end - first > 2 && !threads.was_before_fork()) {
        return tbb::this_task_arena::isolate([&] { tbb::parallel_for(first, end, body); });
    }
    for (size_t piece = first; piece < end; ++piece) {
        body(piece);
    }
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

void CLStaging::write(const cl::CommandQueue& queue, const cl::Buffer& buffer, size_t offset,
                      std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    const size_t pieces = (bytes.size() + slot_bytes - 1) / slot_bytes;
    const size_t first_slot = std::exchange(next_, next_ + pieces);
    for (size_t first = 0; first < pieces; first += slots) {
        side_by_side(first, std::min(first + slots, pieces), [&](size_t piece) {
            const size_t at = piece * slot_bytes;
            const size_t size = std::min(slot_bytes, bytes.size() - at);
            const size_t slot = (first_slot + piece) % slots;
            check(queue.enqueueWriteBuffer(buffer, CL_FALSE, offset + at, size,
                                           std::memcpy(await(slot), &bytes[at], size), nullptr,
                                           &transfers_[slot]),
                  "copy to the device");
            check(queue.flush(), "copy to the device");
        });
    }
}

void CLStaging::read(const cl::CommandQueue& queue, const cl::Buffer& buffer, size_t offset,
                     std::span<std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    const size_t pieces = (bytes.size() + slot_bytes - 1) / slot_bytes;
    const auto size_of_piece = [&](size_t piece) {
        return std::min(slot_bytes, bytes.size() - piece * slot_bytes);
    };
    for (size_t first = 0, asked = 0; first < pieces; first += slots / 2) {
        for (; asked < std::min(pieces, first + slots); ++asked) {
            check(queue.enqueueReadBuffer(buffer, CL_FALSE, offset + asked * slot_bytes,
                                          size_of_piece(asked), await(asked % slots), nullptr,
                                          &transfers_[asked % slots]),
                  "copy from the device");
        }
        side_by_side(first, std::min(first + slots / 2, pieces), [&](size_t piece) {
            std::memcpy(&bytes[piece * slot_bytes], await(piece % slots), size_of_piece(piece));
        });
    }
}

}  // namespace tandem::opencl
