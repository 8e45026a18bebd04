#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

namespace tandem {

/// Tensors in an arena or a workspace start at multiples of this, so kernels may load vectors.
inline constexpr size_t tensor_alignment = 256;

constexpr size_t aligned_size(size_t bytes) {
    return (bytes + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
}

/// Memory of one backend. Reads and writes are ordered after every kernel run before them.
class Buffer {
public:
    virtual ~Buffer() = default;

    virtual void write(size_t offset, std::span<const std::byte> bytes) = 0;
    virtual void read(size_t offset, std::span<std::byte> bytes) const = 0;

    virtual bool is_writable() const { return true; }
    virtual bool overlaps(const Buffer& other) const { return this == &other; }
};

using BufferPtr = std::shared_ptr<Buffer>;

/// Ordinary memory: the CPU backend's buffers, and every model's constants.
class HostBuffer final : public Buffer {
public:
    enum class Access { writable, read_only };

    /// Uninitialised memory of its own.
    explicit HostBuffer(size_t size);

    /// Someone else's memory, at any alignment. `owner` keeps it alive.
    HostBuffer(std::span<const std::byte> bytes, Access access, std::shared_ptr<const void> owner);

    /// Part of another buffer, for reading.
    HostBuffer(std::span<const std::byte> part, const std::shared_ptr<HostBuffer>& whole)
        : HostBuffer(part, Access::read_only, whole) {}

    HostBuffer(const HostBuffer&) = delete;
    HostBuffer& operator=(const HostBuffer&) = delete;
    ~HostBuffer() override;

    std::byte* data() const { return bytes_.data(); }
    std::span<std::byte> bytes() const { return bytes_; }

    void write(size_t offset, std::span<const std::byte> bytes) override;
    void read(size_t offset, std::span<std::byte> bytes) const override;
    bool is_writable() const override { return access_ == Access::writable; }
    bool overlaps(const Buffer& other) const override;

private:
    void* allocation_ = nullptr;
    Access access_ = Access::writable;
    std::shared_ptr<const void> owner_;
    std::span<std::byte> bytes_;
};

using HostBufferPtr = std::shared_ptr<HostBuffer>;

/// A place in a buffer. The offset is in bytes, and for a tensor a multiple of `tensor_alignment`.
struct Place {
    Buffer* buffer = nullptr;
    size_t offset = 0;

    Place operator+(size_t bytes) const { return {buffer, offset + bytes}; }
    bool operator==(const Place&) const = default;
};

}  // namespace tandem
