#pragma once

#include <array>
#include <span>

#include "fork.hpp"
#include "runtime/cl.hpp"

namespace tandem::opencl {

/// Carries data to and from a discrete device through a ring of pinned memory, which its bus reads
/// several times faster than ordinary memory. Some pieces are copied while others are on the bus.
class CLStaging {
public:
    /// Below this, the driver's own path is as fast.
    static constexpr size_t least_bytes = size_t{128} << 10;

    CLStaging(const cl::Context& context, cl::CommandQueue queue);
    CLStaging(const CLStaging&) = delete;
    CLStaging& operator=(const CLStaging&) = delete;
    ~CLStaging();

    /// False if the driver gave no pinned memory.
    bool usable() const { return memory_ != nullptr; }

    /// Returns once the bytes are no longer needed, which may be before they have arrived.
    void write(const cl::CommandQueue& queue, const cl::Buffer& buffer, size_t offset,
               std::span<const std::byte> bytes);
    void read(const cl::CommandQueue& queue, const cl::Buffer& buffer, size_t offset,
              std::span<std::byte> bytes);

private:
    static constexpr size_t slot_bytes = size_t{4} << 20;
    static constexpr size_t slots = 8;

    /// A slot's memory, once the transfer that last used it is over.
    std::byte* await(size_t slot);

    cl::CommandQueue queue_;
    cl::Buffer pinned_;
    std::byte* memory_ = nullptr;
    Mutex mutex_;
    std::array<cl::Event, slots> transfers_;
    size_t next_ = 0;
};

}  // namespace tandem::opencl
