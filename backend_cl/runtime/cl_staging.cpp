#include "runtime/cl_staging.hpp"

#include <cstring>
#include <utility>

#include "tbb_calls.hpp"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace tandem::opencl {
namespace {

/// Stores that pass the caches by need not read the lines that they fill, and leave none for the
/// bus to fetch from a core. `to` is aligned.
void copy_to_pinned(std::byte* to, const std::byte* from, size_t bytes) {
    size_t at = 0;
#if defined(__x86_64__)
    for (; at + 64 <= bytes; at += 64) {
        __builtin_prefetch(from + at + 2048, 0, 2);
        for (size_t i = at; i < at + 64; i += sizeof(__m128i)) {
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + i),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
        }
    }
    _mm_sfence();
#endif
    std::memcpy(to + at, from + at, bytes - at);
}

/// One core copies at a fraction of the bus's speed.
void copy_side_by_side(std::byte* to, const std::byte* from, size_t bytes, auto copy) {
    constexpr size_t share = size_t{256} << 10;
    static FirstUse threads;
    if (bytes <= 4 * share || threads.was_before_fork()) {
        copy(to, from, bytes);
        return;
    }
    tbb_calls().parallel_for(static_cast<int>((bytes + share - 1) / share), [&](int piece) {
        const size_t at = piece * share;
        copy(to + at, from + at, std::min(share, bytes - at));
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

void CLStaging::write(const cl::CommandQueue& queue, const cl::Buffer& buffer, size_t offset,
                      std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    for (size_t at = 0; at < bytes.size(); at += slot_bytes) {
        const size_t size = std::min(slot_bytes, bytes.size() - at);
        const size_t slot = next_++ % slots;
        std::byte* pinned = await(slot);
        copy_side_by_side(pinned, &bytes[at], size, copy_to_pinned);
        check(queue.enqueueWriteBuffer(buffer, CL_FALSE, offset + at, size, pinned, nullptr,
                                       &transfers_[slot]),
              "copy to the device");
        check(queue.flush(), "copy to the device");
    }
}

void CLStaging::read(const cl::CommandQueue& queue, const cl::Buffer& buffer, size_t offset,
                     std::span<std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    const size_t pieces = (bytes.size() + slot_bytes - 1) / slot_bytes;
    const auto size_of_piece = [&](size_t piece) {
        return std::min(slot_bytes, bytes.size() - piece * slot_bytes);
    };
    for (size_t piece = 0, asked = 0; piece < pieces; ++piece) {
        for (; asked < std::min(pieces, piece + slots); ++asked) {
            check(queue.enqueueReadBuffer(buffer, CL_FALSE, offset + asked * slot_bytes,
                                          size_of_piece(asked), await(asked % slots), nullptr,
                                          &transfers_[asked % slots]),
                  "copy from the device");
        }
        copy_side_by_side(
            &bytes[piece * slot_bytes], await(piece % slots), size_of_piece(piece),
            [](std::byte* to, const std::byte* from, size_t size) { std::memcpy(to, from, size); });
    }
}

}  // namespace tandem::opencl
