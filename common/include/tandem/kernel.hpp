// The description of a kernel of your own. <tandem/opencl.hpp> runs it.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <tandem/shape.hpp>
#include <vector>

namespace tandem {

/// How to build and launch a kernel for one set of types.
struct KernelConfiguration {
    /// OpenCL C with one kernel function, which may `#include "helpers.h"`. Its parameters are a
    /// TENSOR for each input, a TENSOR for the output, and then the arguments.
    std::string source{};
    std::map<std::string, std::string> defines{};  ///< Macros, of one line each.

    std::array<std::int64_t, 3> items{1, 1, 1};  ///< The global size.
    std::array<std::size_t, 3> lws_hint{};       ///< It is used where it is legal.

    /// The kernel masks work-items past `items`, so the global size may be rounded up to whole
    /// work-groups.
    bool dummy_work_items = false;

    /// Above 0, work-groups have exactly this many work-items along x, as a kernel with barriers
    /// may need.
    std::size_t required_group = 0;

    /// Appends scalar or vector arguments. Each must have the size of the kernel's parameter.
    template <class... Values>
        requires((std::is_trivially_copyable_v<Values> && !std::is_pointer_v<Values>) && ...)
    void add_arguments(const Values&... values) {
        (arguments.emplace_back(reinterpret_cast<const std::byte*>(&values),
                                reinterpret_cast<const std::byte*>(&values + 1)),
         ...);
    }

    std::vector<std::vector<std::byte>> arguments{};
};

/// A dense row-major tensor in host memory, valid during one call.
struct HostTensor {
    TensorType type;
    void* data;
};

/// An operator with an OpenCL kernel and a CPU reference. Its functions may be called from many
/// threads.
class TANDEM_API ICLKernel {
public:
    virtual ~ICLKernel() = default;

    /// The kernel function's name.
    virtual std::string name() const = 0;

    /// The output's type. It throws Error for inputs that the operator does not take.
    virtual TensorType infer(std::span<const TensorType> inputs) const = 0;

    virtual KernelConfiguration configure(std::span<const TensorType> inputs,
                                          const TensorType& output) const = 0;

    /// Writes every element of the output, and no input. It is the CPU backend's kernel, and so
    /// the reference for tuning and cross-checks.
    virtual void run_on_cpu(std::span<const HostTensor> inputs, const HostTensor& output) const = 0;
};

}  // namespace tandem
