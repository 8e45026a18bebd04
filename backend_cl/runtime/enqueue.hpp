#pragma once

#include "runtime/cl_kernel.hpp"

namespace tandem::opencl {

struct GroupLimits {
    size_t items;  ///< In the whole work-group.
    WorkSize per_axis;
    size_t preferred;  ///< The size to aim for with no hint.
};

struct Launch {
    WorkSize global;
    WorkSize local;

    bool operator==(const Launch&) const = default;
};

/// Takes the hint if it is legal, and otherwise chooses a work-group. With dummy work-items the
/// global size is rounded up to whole work-groups, and the kernel must mask the extras. Without
/// them the work-group has to divide it.
Launch plan_launch(const WorkSize& global, const WorkSize& hint, const GroupLimits& limits,
                   bool dummy_work_items);

GroupLimits group_limits(const CLKernel& kernel);

/// Launches a kernel whose arguments are set, with a work-item for each step of a window of up to
/// three dimensions. An empty window launches nothing.
void enqueue(const CLQueue& queue, const CLKernel& kernel, const Window& window);

}  // namespace tandem::opencl
