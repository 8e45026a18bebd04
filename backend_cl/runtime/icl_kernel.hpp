#pragma once

#include <atomic>

#include "runtime/cl_context.hpp"

namespace tandem::opencl {

/// A global or local size. A local size of zeros leaves the choice to `enqueue`.
using WorkSize = std::array<size_t, 3>;

/// Binds the parameters of helpers.h's TENSOR.
struct TensorArgument {
    Place place;
    DType dtype;
    const View& view;
    const Window& window;
};

/// Sets a kernel's arguments in order. A type may bind several through `bind(binder)`.
class ArgumentBinder {
public:
    explicit ArgumentBinder(cl_kernel kernel) : kernel_(kernel) {}

    template <class... Values>
    void operator()(const Values&... values) {
        (add(values), ...);
    }

private:
    template <class Value>
    void add(const Value& value) {
        if constexpr (requires { value.bind(*this); }) {
            value.bind(*this);
        } else {
            static_assert(std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value>);
            add_bytes(&value, sizeof(value));
        }
    }
    void add(const Place& place);
    void add(const TensorArgument& tensor);
    void add_bytes(const void* value, size_t size);

    cl_kernel kernel_;
    cl_uint index_ = 0;
};

/// The base of every OpenCL kernel: one built program, the window that it covers, and hints for
/// its launch.
class ICLKernel : public Kernel {
public:
    std::string name() const override { return name_; }

    /// Runs the whole window on the device's queue.
    void run(const Arguments& arguments) const final;

    /// Everything that changes the best way to launch it.
    std::string config_id() const;

    const Window& window() const { return window_; }
    const CLContext& context() const { return context_; }
    const cl::Kernel& handle() const { return kernel_; }

    const WorkSize& lws_hint() const { return lws_hint_; }
    void set_lws_hint(const WorkSize& hint) { lws_hint_ = hint; }

    /// The work-group batch size modifier of cl_arm_scheduling_controls. 0 is the driver's choice.
    int wbsm_hint() const { return wbsm_hint_; }
    void set_wbsm_hint(int hint);

    /// The local size that the source was compiled for, or 0 if it takes any.
    size_t required_group() const { return required_group_; }

    /// The most items in a group of this kernel, which may be fewer than the device allows.
    size_t max_group() const { return max_group_; }

    /// Notes that the driver refused a group that it had said would fit.
    void limit_group(size_t items) const { max_group_ = items; }

    /// One item for each step of the three innermost dimensions.
    static WorkSize gws_from_window(const Window& window);

protected:
    explicit ICLKernel(CLContext& context) : context_(context) {}

    /// Builds the program. It declines if the kernel needs more of a group than the device has.
    void configure(const CLProgram& program, const Window& window, std::string name,
                   size_t required_group = 0);

    /// Binds the arguments and enqueues, once or for each slice. One thread at a time is here.
    virtual void run(const Window& window, const cl::CommandQueue& queue,
                     const Arguments& arguments) const = 0;

    template <class... Values>
    void set_arguments(const Values&... values) const {
        ArgumentBinder{kernel_()}(values...);
    }

private:
    CLContext& context_;
    cl::Kernel kernel_;
    Window window_;
    std::string name_;
    WorkSize lws_hint_{};
    int wbsm_hint_ = 0;
    size_t required_group_ = 0;
    mutable std::atomic<size_t> max_group_ = 1;
    mutable std::mutex arguments_mutex_;
};

}  // namespace tandem::opencl
