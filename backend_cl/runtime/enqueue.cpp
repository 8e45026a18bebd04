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

void set_batch_size_modifier(const CLKernel& kernel) {
    const cl_int modifier = kernel.wbsm_hint();
    check(clSetKernelExecInfo(kernel.handle()(),
                              CL_KERNEL_EXEC_INFO_WORKGROUP_BATCH_SIZE_MODIFIER_ARM,
                              sizeof(modifier), &modifier),
          "set the batch size modifier");
}

/// Cuts a long launch along its outermost axis, so that no piece sets off a watchdog.
cl_int submit(const CLQueue& queue, const CLKernel& kernel, const Launch& launch) {
    const size_t axis = launch.global[2] > 1 ? 2 : launch.global[1] > 1 ? 1 : 0;
    const size_t whole = launch.global[axis];
    size_t length = whole;
    if (const int64_t cost = kernel.item_cost(); cost > 0) {
        const size_t items = kernel.context().tuning.launch_work / cost;
        length =
            std::max<size_t>(items / (items_in(launch.global) / whole) / launch.local[axis], 1) *
            launch.local[axis];
    }
    WorkSize offset{};
    WorkSize piece = launch.global;
    cl_int status = CL_SUCCESS;
    for (; offset[axis] < whole && status == CL_SUCCESS; offset[axis] += length) {
        piece[axis] = std::min(length, whole - offset[axis]);
        cl::Event event;
        status = clEnqueueNDRangeKernel(queue.handle(), kernel.handle()(), 3,
                                        offset[axis] > 0 ? offset.data() : nullptr, piece.data(),
                                        launch.local.data(), 0, nullptr,
                                        queue.events != nullptr ? &event() : nullptr);
        if (event() != nullptr) {
            queue.events->push_back(std::move(event));
        }
    }
    return status;
}

}  // namespace

GroupLimits group_limits(const CLKernel& kernel) {
    return {kernel.max_group(), kernel.context().options.max_items,
            kernel.context().tuning.group_items};
}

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

void enqueue(const CLQueue& queue, const CLKernel& kernel, const Window& window) {
    const WorkSize global = CLKernel::gws_from_window(window);
    if (window.empty()) {
        return;
    }
    require(static_cast<size_t>(window.steps()) == items_in(global),
            "a launch has three dimensions; slice the window first");
    if (queue.recording != nullptr) {
        return queue.recording->push_back(kernel.recorded(global));
    }
    const CLContext& context = kernel.context();
    if (context.options.batch_size_modifier) {
        set_batch_size_modifier(kernel);
    }

    const size_t required = kernel.required_group();
    const WorkSize hint = required > 0 ? WorkSize{required, 1, 1} : kernel.lws_hint();
    GroupLimits limits = group_limits(kernel);
    cl_int status = CL_SUCCESS;
    for (bool retried = false;; retried = true) {
        const Launch launch = plan_launch(global, hint, limits, kernel.takes_dummy_work_items());
        status = submit(queue, kernel, launch);
        if (status == CL_SUCCESS && retried) {
            kernel.limit_group(limits.items);
        }
        // Some drivers find out only now that a work-group's registers do not fit.
        const bool too_large =
            status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE;
        if (!too_large || required > 0 || items_in(launch.local) == 1) {
            break;
        }
        limits.items = items_in(launch.local) / 2;
    }
    if (status == CL_SUCCESS && context.debug) {
        status = queue.handle.finish();
    }
    if (status != CL_SUCCESS) {
        check(status, "run the kernel " + kernel.name());
    }
}

}  // namespace tandem::opencl
