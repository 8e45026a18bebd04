#pragma once

#include <atomic>

#include "fork.hpp"
#include "runtime/cl_buffer.hpp"
#include "runtime/cl_context.hpp"
#include "window.hpp"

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
    /// `known` has what each argument was last set to, so that most need no call.
    ArgumentBinder(cl_kernel kernel, std::vector<KnownArgument>& known, cl_uint first = 0)
        : kernel_(kernel), known_(known), index_(first) {}

    template <class... Values>
    void operator()(const Values&... values) {
        (add(values), ...);
    }

    void add_bytes(const void* value, size_t size);
    cl_uint next() const { return index_; }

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
    void add(const BoundBuffer& buffer);
    void add(const Place& place);
    void add(const TensorArgument& tensor);

    /// Sets the next argument, unless it was last set under the same key.
    void set(std::string_view key, const void* value, size_t size);

    cl_kernel kernel_;
    std::vector<KnownArgument>& known_;
    cl_uint index_;
};

/// The base of every OpenCL kernel: one built program, the window that it covers, and hints for
/// its launch.
class CLKernel : public Kernel {
public:
    std::string name() const override { return name_; }

    /// Runs the whole window on the device's queue.
    void run(const Arguments& arguments) const final;

    /// Its variant and its global size. With the config_id of its request, under which its hints
    /// are stored, that is everything that changes the best way to launch it.
    std::string config_id() const;

    const Window& window() const { return window_; }
    const CLContext& context() const { return context_; }
    const cl::Kernel& handle() const { return built_.handle; }
    std::uint64_t program_digest() const { return built_.digest; }

    const WorkSize& lws_hint() const { return lws_hint_; }
    void set_lws_hint(const WorkSize& hint) { lws_hint_ = hint; }

    /// The work-group batch size modifier of cl_arm_scheduling_controls. 0 is the driver's choice.
    int wbsm_hint() const { return wbsm_hint_; }
    void set_wbsm_hint(int hint);

    /// Whether it masks work-items past its window, so that the global size may be rounded up.
    virtual bool takes_dummy_work_items() const { return true; }

    /// About how many multiply-adds a work-item does, or 0 if a launch must not be cut into
    /// several.
    virtual int64_t item_cost() const { return 0; }

    /// The local size that the source was compiled for, or 0 if it takes any.
    size_t required_group() const { return required_group_; }

    /// The most work-items in a work-group of this kernel, which may be fewer than the device
    /// allows.
    size_t max_group() const { return max_group_; }

    /// What the device would like a work-group's size to be a multiple of.
    size_t preferred_multiple() const;

    /// Notes that the driver refused a work-group that it had said would fit.
    void limit_group(size_t items) const { max_group_ = items; }

    /// With its arguments as they have just been set.
    RecordedLaunch recorded(const WorkSize& global) const;

    /// One work-item for each step of the three innermost dimensions.
    static WorkSize gws_from_window(const Window& window);

protected:
    explicit CLKernel(CLContext& context) : context_(context) {}

    /// Builds the program. It declines if the kernel needs more of a work-group than the device
    /// has.
    void configure(const CLProgram& program, const Window& window, std::string name,
                   size_t required_group = 0);

    /// Binds the arguments and enqueues, once or for each slice. One thread at a time is here.
    virtual void run(const Window& window, const CLQueue& queue,
                     const Arguments& arguments) const = 0;

    ArgumentBinder binder() const { return {handle()(), known_arguments_, hook_arguments_}; }

    template <class... Values>
    void set_arguments(const Values&... values) const {
        binder()(values...);
    }

private:
    CLContext& context_;
    BuiltKernel built_;
    int registers_ = 0;
    BindArguments bind_hooks_;
    Window window_;
    std::string name_;
    WorkSize lws_hint_{};
    int wbsm_hint_ = 0;
    size_t required_group_ = 0;
    mutable std::atomic<size_t> max_group_ = 1;
    mutable Mutex arguments_mutex_;
    mutable std::vector<KnownArgument> known_arguments_;
    mutable cl_uint hook_arguments_ = 0;
};

/// The launches of a kernel that may be a pipeline.
std::vector<CLKernel*> launches_of(Kernel& kernel);

}  // namespace tandem::opencl
