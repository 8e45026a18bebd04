#include "runtime/cl_kernel.hpp"

namespace tandem::opencl {

void ArgumentBinder::add(const BoundBuffer& buffer) {
    set({reinterpret_cast<const char*>(&buffer.number), sizeof(buffer.number)},
        static_cast<const void*>(&buffer.handle()), sizeof(cl_mem));
    known_[index_ - 1].buffer = buffer.handle();
}

void ArgumentBinder::add(const Place& place) {
    const auto* buffer = static_cast<const CLBuffer*>(place.buffer);
    buffer != nullptr ? add(buffer->bound()) : add(BoundBuffer{});
    add(static_cast<cl_long>(place.offset));
}

void ArgumentBinder::add(const TensorArgument& tensor) {
    const auto& strides = tensor.view.strides;
    add(tensor.place + tensor.view.first(tensor.window) * size_of(tensor.dtype));
    add(cl_long4{{strides[0], strides[1], strides[2], strides[3]}});
}

void ArgumentBinder::add_bytes(const void* value, size_t size) {
    set({static_cast<const char*>(value), size}, value, size);
}

void ArgumentBinder::set(std::string_view key, const void* value, size_t size) {
    known_.resize(std::max<size_t>(known_.size(), index_ + 1));
    if (known_[index_].key != key) {
        if (const cl_int status = clSetKernelArg(kernel_, index_, size, value);
            status != CL_SUCCESS) {
            check(status, fmt::format("set argument {} of a kernel to {} bytes", index_, size));
        }
        known_[index_].key = key;
    }
    ++index_;
}

void CLKernel::configure(const CLProgram& program, const Window& window, std::string name,
                         size_t required_group) {
    const CLDeviceOptions& device = context_.options;
    const auto check_group = [&](size_t limit) {
        if (required_group > limit) {
            fail(ErrorCode::unsupported, "{} needs groups of {} items, but the device allows {}",
                 name, required_group, limit);
        }
    };
    check_group(std::min(device.max_group, device.max_items[0]));
    built_ = context_.compiler.create_kernel(program);
    registers_ = program.registers;
    bind_hooks_ = program.bind_hooks;

    size_t limit = 0;
    check(handle().getWorkGroupInfo(context_.device, CL_KERNEL_WORK_GROUP_SIZE, &limit),
          "describe a kernel");
    check_group(limit);
    max_group_ = std::max<size_t>(std::min(limit, device.max_group), 1);
    required_group_ = required_group;
    window_ = window;
    name_ = std::move(name);
}

void CLKernel::run(const Arguments& arguments) const {
    const std::scoped_lock lock(arguments_mutex_);
    if (bind_hooks_) {
        ArgumentBinder bind(handle()(), known_arguments_);
        bind_hooks_(bind, *arguments.fused);
        hook_arguments_ = bind.next();
    }
    run(window_,
        arguments.queue != nullptr ? *static_cast<const CLQueue*>(arguments.queue) : context_.queue,
        arguments);
}

RecordedLaunch CLKernel::recorded(const WorkSize& global) const {
    const bool is_flat = global[1] * global[2] == 1 && takes_dummy_work_items();
    return {built_.ptx, known_arguments_, is_flat ? global[0] : 0, required_group_, registers_};
}

std::string CLKernel::config_id() const {
    return fmt::format("{} {}", name_, fmt::join(gws_from_window(window_), "x"));
}

size_t CLKernel::preferred_multiple() const {
    size_t multiple = 1;
    check(handle().getWorkGroupInfo(context_.device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
                                    &multiple),
          "describe a kernel");
    return multiple;
}

void CLKernel::set_wbsm_hint(int hint) {
    require(hint >= -31 && hint <= 31, "a batch size modifier is from -31 to 31, not {}", hint);
    wbsm_hint_ = hint;
}

WorkSize CLKernel::gws_from_window(const Window& window) {
    WorkSize size{};
    for (int d = 0; d < 3; ++d) {
        require(window[d].step > 0, "dimension {} of a window has a step of {}", d, window[d].step);
        size[d] = static_cast<size_t>(window[d].steps());
    }
    return size;
}

std::vector<CLKernel*> launches_of(Kernel& kernel) {
    std::vector<CLKernel*> launches;
    kernel.for_each_part([&](Kernel& part) { launches.push_back(&static_cast<CLKernel&>(part)); });
    return launches;
}

}  // namespace tandem::opencl
