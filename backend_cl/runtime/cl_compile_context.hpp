#pragma once

#include <map>
#include <mutex>

#include "fail.hpp"
#include "runtime/cl_device_options.hpp"

namespace tandem::opencl {

/// One kernel's source and options. A program holds no other kernel.
struct CLProgram {
    /// The built-in kernel of kernels/NAME.cl.
    static CLProgram built_in(const std::string& name);

    /// Adds a macro. Numbers are written the same in every locale.
    template <class Value = int>
    CLProgram& define(std::string_view macro, const Value& value = 1) {
        if constexpr (std::is_same_v<Value, bool>) {
            return define(macro, int{value});
        } else {
            options.insert(fmt::format("-D{}={}", macro, value));
            return *this;
        }
    }

    std::string name;
    std::string source;  ///< It may include the headers of kernels/.
    std::set<std::string> options{};
};

/// Builds programs for one device, each once. It may be used from many threads.
class CLCompileContext {
public:
    CLCompileContext(cl::Context context, cl::Device device, const CLDeviceOptions& options,
                     bool debug);

    /// A kernel object with arguments of its own. A failed build throws, with the compiler's log.
    cl::Kernel create_kernel(const CLProgram& program);

private:
    struct Entry {
        std::mutex building;
        cl::Program program;
    };

    std::string options_for(const CLProgram& program) const;
    cl::Program build(const CLProgram& program, const std::string& options) const;

    cl::Context context_;
    cl::Device device_;
    std::set<std::string> common_options_;
    std::mutex mutex_;
    std::map<std::string, Entry> entries_;
};

/// The source with each header of kernels/ in place of its `#include`.
std::string self_contained(std::string_view source, const std::string& file_name);

}  // namespace tandem::opencl
