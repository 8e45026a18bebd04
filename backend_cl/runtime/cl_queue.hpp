#pragma once

#include "backend.hpp"
#include "runtime/cl.hpp"

namespace tandem::opencl {

/// A buffer as a kernel's argument. A new one may have a released one's handle, but not its number.
struct BoundBuffer {
    cl::Buffer handle{};
    std::uint64_t number = 0;
};

/// What an argument of a kernel was last set to.
struct KnownArgument {
    std::string key;  ///< Its bytes, or a buffer's number.
    cl_mem buffer = nullptr;

    BoundBuffer bound() const;
};

/// A launch that was noted down instead of being made.
struct RecordedLaunch {
    const std::string* ptx;
    std::vector<KnownArgument> arguments;
    size_t items;  ///< 0 if they are not in one dimension, or must not be rounded up.
    size_t required_group;
    int registers;
};

/// An in-order queue.
struct CLQueue : SpecialQueue {
    CLQueue(const cl::Context& context, const cl::Device& device,
            cl_command_queue_properties properties);
    explicit CLQueue(cl::CommandQueue existing) : handle(std::move(existing)) {}

    static constexpr int counter_count = 1024;
    static constexpr int link_counter_count = 64;  ///< These come after the others.

    void add_counters(const cl::Context& context);

    void finish() const { check(handle.finish(), "finish its work"); }

    cl::CommandQueue handle;
    /// Zeros, for the work-groups of one launch to count on and set back. Launches of two queues
    /// may overlap, so each has its own.
    BoundBuffer counters;
    std::vector<RecordedLaunch>* recording = nullptr;  ///< If it is set, launches go there instead.
    std::vector<cl::Event>* events = nullptr;  ///< If it is set, each launch adds its event.
};

/// Times kernels by the device's own clock. Profiling slows some drivers, so only this queue has
/// it.
class CLTimer final : public Timer {
public:
    CLTimer(const cl::Context& context, const cl::Device& device, const CLQueue& usual);

    double seconds_of(const Kernel& kernel, Arguments arguments) override;

private:
    const CLQueue& usual_;
    CLQueue profiled_;
};

}  // namespace tandem::opencl
