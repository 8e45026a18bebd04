#pragma once

#include "backend.hpp"
#include "runtime/cl_compile_context.hpp"
#include "tuning/static_tuning.hpp"

namespace tandem::opencl {

/// An open device, as kernels see it. The backend outlives its kernels.
struct CLContext {
    CLContext(Backend& owner, cl::Device cl_device, CLDeviceOptions device_options);

    Backend& backend;
    cl::Device device;
    CLDeviceOptions options;
    StaticTuning tuning;
    bool debug;  ///< Kernel printf and assertions, and a wait after every launch.
    cl::Context context;
    cl::CommandQueue queue;  ///< In order, and the only one.
    CLCompileContext compiler;
};

}  // namespace tandem::opencl
