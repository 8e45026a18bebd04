#include "runtime/cl_queue.hpp"

#include <cstring>

#include "runtime/cl_buffer.hpp"
#include "stopwatch.hpp"

namespace tandem::opencl {
namespace {

cl_ulong time_of(const cl::Event& event, cl_profiling_info moment) {
    cl_ulong nanoseconds = 0;
    check(event.getProfilingInfo(moment, &nanoseconds), "give a launch's time");
    return nanoseconds;
}

}  // namespace

BoundBuffer KnownArgument::bound() const {
    BoundBuffer bound{cl::Buffer(buffer, true)};
    std::memcpy(&bound.number, key.data(), sizeof(bound.number));
    return bound;
}

CLQueue::CLQueue(const cl::Context& context, const cl::Device& device,
                 cl_command_queue_properties properties) {
    cl_int status = CL_SUCCESS;
    handle = cl::CommandQueue(context, device, properties, &status);
    check(status, "create a queue");
}

void CLQueue::add_counters(const cl::Context& context) {
    std::vector<cl_uint> zeros(counter_count + link_counter_count);
    cl_int status = CL_SUCCESS;
    counters = {cl::Buffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                           zeros.size() * sizeof(cl_uint), zeros.data(), &status),
                new_buffer_number()};
    check(status, "allocate a queue's counters");
}

CLTimer::CLTimer(const cl::Context& context, const cl::Device& device, const CLQueue& usual)
    : usual_(usual), profiled_(context, device, CL_QUEUE_PROFILING_ENABLE) {
    if (usual.counters.handle() != nullptr) {
        profiled_.add_counters(context);
    }
}

double CLTimer::seconds_of(const Kernel& kernel, Arguments arguments) {
    std::vector<cl::Event> events;
    profiled_.events = &events;
    arguments.queue = &profiled_;
    usual_.finish();
    const Stopwatch host;
    try {
        kernel.run(arguments);
    } catch (...) {
        profiled_.handle.finish();  // The run's memory is about to be reused on the other queue.
        throw;
    }
    profiled_.finish();

    // A step that fell back to the CPU has no events.
    double seconds = events.empty() ? host.seconds() : 0;
    for (const cl::Event& event : events) {
        seconds += 1e-9 * static_cast<double>(time_of(event, CL_PROFILING_COMMAND_END) -
                                              time_of(event, CL_PROFILING_COMMAND_START));
    }
    return seconds;
}

}  // namespace tandem::opencl
