#include "buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "fail.hpp"

namespace tandem {
namespace {

/// Large pages take one fault, and one entry of the TLB, for each 2 MB. It is only advice.
void ask_for_large_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t size) {
#if defined(MADV_HUGEPAGE)
    constexpr size_t page = 2 << 20;
    if (std::align(page, page, start, size) != nullptr) {
        madvise(start, size / page * page, MADV_HUGEPAGE);
    }
#endif
}

}  // namespace

HostBuffer::HostBuffer(size_t size) {
    // Aligning by hand is several times faster than aligned_alloc, and does not fragment the heap.
    constexpr size_t cache_line = 64;
    size_t space = size + cache_line;
    void* start = std::malloc(space);
    if (start == nullptr) {
        fail(ErrorCode::out_of_memory, "cannot allocate {} bytes of host memory", size);
    }
    allocation_ = start;
    ask_for_large_pages(start, size);
    bytes_ = {static_cast<std::byte*>(std::align(cache_line, size, start, space)), size};
}

HostBuffer::HostBuffer(std::span<std::byte> bytes, std::shared_ptr<void> owner)
    : mapping_(std::move(owner)), bytes_(bytes) {}

HostBuffer::~HostBuffer() { std::free(allocation_); }

void HostBuffer::evict() const {
    constexpr size_t page = 64 << 10;  // A multiple of any system's.
    void* start = data();
    size_t size = bytes_.size();
    if (mapping_ && std::align(page, page, start, size) != nullptr) {
        madvise(start, size / page * page, MADV_DONTNEED);
    }
}

void HostBuffer::write(size_t offset, std::span<const std::byte> bytes) {
    std::copy(bytes.begin(), bytes.end(), data() + offset);
}

void HostBuffer::read(size_t offset, std::span<std::byte> bytes) const {
    std::copy_n(data() + offset, bytes.size(), bytes.begin());
}

}  // namespace tandem
