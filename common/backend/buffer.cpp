#include "buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <functional>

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

HostBuffer::HostBuffer(std::span<const std::byte> bytes, Access access,
                       std::shared_ptr<const void> owner)
    : access_(access),
      owner_(std::move(owner)),
      bytes_(const_cast<std::byte*>(bytes.data()), bytes.size()) {}

HostBuffer::~HostBuffer() { std::free(allocation_); }

// The bytes may be a view of this buffer.
void HostBuffer::write(size_t offset, std::span<const std::byte> bytes) {
    if (!bytes.empty()) {
        std::memmove(data() + offset, bytes.data(), bytes.size());
    }
}

void HostBuffer::read(size_t offset, std::span<std::byte> bytes) const {
    if (!bytes.empty()) {
        std::memmove(bytes.data(), data() + offset, bytes.size());
    }
}

bool HostBuffer::overlaps(const Buffer& other) const {
    const auto* host = dynamic_cast<const HostBuffer*>(&other);
    const std::less<> before;
    return host != nullptr && before(data(), host->data() + host->bytes_.size()) &&
           before(host->data(), data() + bytes_.size());
}

}  // namespace tandem
