#pragma once

#include "backend.hpp"
#include "matrix_unit.hpp"
#include "runtime/cl_compile_context.hpp"
#include "runtime/cl_queue.hpp"
#include "runtime/verdicts.hpp"
#include "tuning/static_tuning.hpp"

namespace tandem::opencl {

/// A context or a queue that is null is created.
struct CLHandles {
    cl::Device device;
    cl::Context context{};
    cl::CommandQueue queue{};
};

/// An open device, as kernels see it. The backend outlives its kernels.
struct CLContext {
    CLContext(Backend& owner, const CLHandles& handles, CLDeviceOptions device_options,
              const std::filesystem::path& cache_folder);

    Backend& backend;
    cl::Device device;
    CLDeviceOptions options;
    StaticTuning tuning;
    std::unique_ptr<MatrixUnit> matrix_unit;
    bool debug;  ///< Kernel printf and assertions, and a wait after every launch.
    cl::Context context;
    CLQueue queue;
    CLCompileContext compiler;
    Verdicts verdicts;
};

}  // namespace tandem::opencl
