#pragma once

#include "backend.hpp"
#include "runtime/cl.hpp"

namespace tandem::opencl {

/// An in-order queue. As a run's Probe, it takes that run's launches instead of the device's queue.
struct CLQueue : Probe {
    CLQueue(const cl::Context& context, const cl::Device& device,
            cl_command_queue_properties properties);
    explicit CLQueue(cl::CommandQueue existing) : handle(std::move(existing)) {}

    void finish() const { check(handle.finish(), "finish its work"); }

    cl::CommandQueue handle;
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
