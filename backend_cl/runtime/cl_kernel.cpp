#include "runtime/cl_kernel.hpp"

namespace tandem::opencl {

void ArgumentBinder::add(const CLQueue::Counters& counters) {
    add_buffer(counters.buffer, counters.number);
}

void ArgumentBinder::add_buffer(const cl::Buffer& buffer, std::uint64_t number) {
    // A new buffer may have a released one's handle, but not its number.

    set({reinterpret_cast<const char*>(&number), sizeof(number)},
        static_cast<const void*>(&buffer()), sizeof(cl_mem));
}

void ArgumentBinder::add(const Place& place) {
    const auto* buffer = static_cast<const CLBuffer*>(place.buffer);
    buffer != nullptr ? add_buffer(buffer->handle(), buffer->number()) : add_buffer({}, 0);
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
    if (known_[index_] != key) {
        if (const cl_int status = clSetKernelArg(kernel_, index_, size, value);
            status != CL_SUCCESS) {
            check(status, fmt::format("set argument {} of a kernel to {} bytes", index_, size));
        }
        known_[index_] = key;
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
    kernel_ = context_.compiler.create_kernel(program);

    size_t limit = 0;
    check(kernel_.getWorkGroupInfo(context_.device, CL_KERNEL_WORK_GROUP_SIZE, &limit),
          "describe a kernel");
    check_group(limit);
    max_group_ = std::max<size_t>(std::min(limit, device.max_group), 1);
    required_group_ = required_group;
    window_ = window;
    name_ = std::move(name);
}

void CLKernel::run(const Arguments& arguments) const {
    const std::scoped_lock lock(arguments_mutex_);
    run(window_,
        arguments.profiling != nullptr ? *static_cast<const CLQueue*>(arguments.profiling)
                                       : context_.queue,
        arguments);
}

std::string CLKernel::config_id() const {
    return fmt::format("{} {}", name_, fmt::join(gws_from_window(window_), "x"));
}

size_t CLKernel::preferred_multiple() const {
    size_t multiple = 1;
    check(kernel_.getWorkGroupInfo(context_.device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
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

}  // namespace tandem::opencl
