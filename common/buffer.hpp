#pragma once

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
};

using BufferPtr = std::shared_ptr<Buffer>;

/// Ordinary memory: the CPU backend's buffers, and every model's constants.
class HostBuffer final : public Buffer {
public:
    /// Uninitialised memory of its own.
    explicit HostBuffer(size_t size);

    /// A mapping of a file, or part of one, at any alignment. `owner` keeps it alive.
    HostBuffer(std::span<std::byte> bytes, std::shared_ptr<void> owner);

    HostBuffer(const HostBuffer&) = delete;
    HostBuffer& operator=(const HostBuffer&) = delete;
    ~HostBuffer() override;

    /// If it maps a file, takes its pages out of this process until they are next read.
    void evict() const;

    std::byte* data() const { return bytes_.data(); }
    std::span<std::byte> bytes() const { return bytes_; }

    void write(size_t offset, std::span<const std::byte> bytes) override;
    void read(size_t offset, std::span<std::byte> bytes) const override;

private:
    void* allocation_ = nullptr;
    std::shared_ptr<void> mapping_;
    std::span<std::byte> bytes_;
};

using HostBufferPtr = std::shared_ptr<HostBuffer>;

/// Where a tensor starts. The offset is in bytes, and a multiple of `tensor_alignment`.
struct Place {
    Buffer* buffer = nullptr;
    size_t offset = 0;

    Place operator+(size_t bytes) const { return {buffer, offset + bytes}; }
};

}  // namespace tandem
