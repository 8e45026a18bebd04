#include "runtime/enqueue.hpp"

#include <bit>

namespace tandem::opencl {
namespace {

size_t items_in(const WorkSize& size) { return size[0] * size[1] * size[2]; }

bool is_legal(const WorkSize& local, const WorkSize& global, const GroupLimits& limits,
              bool dummies) {
    for (size_t axis = 0; axis < 3; ++axis) {
        if (local[axis] == 0 || local[axis] > limits.per_axis[axis] ||
            (!dummies && global[axis] % local[axis] != 0)) {
            return false;
        }
    }
    return items_in(local) <= limits.items;
}

/// Powers of two, filling the contiguous axis first.
WorkSize default_group(const WorkSize& global, const GroupLimits& limits, bool dummies) {
    size_t room = std::bit_floor(std::min(limits.items, limits.preferred));
    WorkSize local{};
    for (size_t axis = 0; axis < 3; ++axis) {
        const size_t useful =
            dummies ? std::bit_ceil(global[axis]) : size_t{1} << std::countr_zero(global[axis]);
        local[axis] = std::min({useful, room, std::bit_floor(limits.per_axis[axis])});
        room /= local[axis];
    }
    return local;
}

void set_batch_size_modifier(const ICLKernel& kernel) {
    const cl_int modifier = kernel.wbsm_hint();
    check(clSetKernelExecInfo(kernel.handle()(),
                              CL_KERNEL_EXEC_INFO_WORKGROUP_BATCH_SIZE_MODIFIER_ARM,
                              sizeof(modifier), &modifier),
          "set the batch size modifier");
}

}  // namespace

Launch plan_launch(const WorkSize& global, const WorkSize& hint, const GroupLimits& limits,
                   bool dummy_work_items) {
    Launch launch{global, is_legal(hint, global, limits, dummy_work_items)
                              ? hint
                              : default_group(global, limits, dummy_work_items)};
    for (size_t axis = 0; axis < 3; ++axis) {
        const size_t local = launch.local[axis];
        launch.global[axis] = (global[axis] + local - 1) / local * local;
    }
    return launch;
}

void enqueue(const cl::CommandQueue& queue, const ICLKernel& kernel, const Window& window,
             bool dummy_work_items) {
    const WorkSize global = ICLKernel::gws_from_window(window);
    if (window.empty()) {
        return;
    }
    require(static_cast<size_t>(window.steps()) == items_in(global),
            "a launch has three dimensions; slice the window first");
    const CLContext& context = kernel.context();
    if (context.options.batch_size_modifier) {
        set_batch_size_modifier(kernel);
    }

    const size_t required = kernel.required_group();
    const WorkSize hint = required > 0 ? WorkSize{required, 1, 1} : kernel.lws_hint();
    GroupLimits limits{kernel.max_group(), context.options.max_items, context.tuning.group_items};
    cl_int status = CL_SUCCESS;
    for (bool retried = false;; retried = true) {
        const Launch launch = plan_launch(global, hint, limits, dummy_work_items);
        status =
            clEnqueueNDRangeKernel(queue(), kernel.handle()(), 3, nullptr, launch.global.data(),
                                   launch.local.data(), 0, nullptr, nullptr);
        if (status == CL_SUCCESS && retried) {
            kernel.limit_group(limits.items);
        }
        // Some drivers find out only now that a group's registers do not fit.
        const bool too_large =
            status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE;
        if (!too_large || required > 0 || items_in(launch.local) == 1) {
            break;
        }
        limits.items = items_in(launch.local) / 2;
    }
    if (status == CL_SUCCESS && context.debug) {
        status = queue.finish();
    }
    if (status != CL_SUCCESS) {
        check(status, "run the kernel " + kernel.name());
    }
}

}  // namespace tandem::opencl
