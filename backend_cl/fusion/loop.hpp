#pragma once

#include "runtime/cl_context.hpp"

namespace tandem::opencl {

/// A kernel that is nothing but steps which LoopSource can write.
struct LoopKernel {
    explicit LoopKernel(const Graph& steps);

    CLProgram program;
    BindArguments bind;
    int64_t items = 0;
    size_t argument_bytes = 0;
};

}  // namespace tandem::opencl
