#pragma once

#include "runtime/cl.hpp"

namespace tandem::opencl {

/// Lets a device outlive `main`. When the process exits, each watched queue is finished while its
/// driver is still whole, and after that no OpenCL call is made.
class ExitWatch {
public:
    explicit ExitWatch(const cl::CommandQueue& queue);
    ExitWatch(const ExitWatch&) = delete;
    ExitWatch& operator=(const ExitWatch&) = delete;
    ~ExitWatch();

    /// The latest exit handler runs first. So this follows any call in which a driver may add its
    /// own.
    static void renew();

private:
    cl_command_queue queue_;
};

}  // namespace tandem::opencl
