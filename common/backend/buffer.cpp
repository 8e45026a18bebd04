#include "buffer.hpp"

#include <cstdlib>
#include <cstring>
#include <functional>

#include "fail.hpp"
#include "os.hpp"

namespace tandem {

HostBuffer::HostBuffer(size_t size) {
    // Aligning by hand is several times faster than aligned_alloc, and does not fragment the heap.
    constexpr size_t cache_line = 64;
    size_t space = size + cache_line;
    void* start = std::malloc(space);
    if (start == nullptr) {
        fail(ErrorCode::out_of_memory, "cannot allocate {} bytes of host memory", size);
    }
    allocation_ = start;
    os::ask_for_large_pages(start, size);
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
