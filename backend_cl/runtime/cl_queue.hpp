#pragma once

#include "backend.hpp"
#include "runtime/cl.hpp"

namespace tandem::opencl {

/// An in-order queue. As a run's ProfilingQueue, it takes that run's launches in place of the
/// device's own queue.
struct CLQueue : ProfilingQueue {
    CLQueue(const cl::Context& context, const cl::Device& device,
            cl_command_queue_properties properties);
    explicit CLQueue(cl::CommandQueue existing) : handle(std::move(existing)) {}

    /// Zeros, for the work-groups of one launch to count on and set back. Launches of two queues
    /// may overlap, so each has its own.
    struct Counters {
        cl::Buffer buffer;
        std::uint64_t number = 0;
    };
    static constexpr int counter_count = 1024;

    void add_counters(const cl::Context& context);

    void finish() const { check(handle.finish(), "finish its work"); }

    cl::CommandQueue handle;
    Counters counters;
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
