#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "fail.hpp"
#include "fork.hpp"
#include "runtime/cl_device_options.hpp"
#include "runtime/program_cache.hpp"

namespace tandem {
struct Arguments;
}

namespace tandem::opencl {

class ArgumentBinder;
using BindArguments = std::function<void(ArgumentBinder&, const Arguments&)>;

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
    std::string language = "CL1.2";
    /// If it is set, the driver's binary goes through this and is built again.
    std::function<std::string(std::string)> rewrite_binary{};
    BindArguments bind_hooks{};  ///< Its HOOK_PARAMETERS, if it has any.
    int registers = 64;          ///< About how many a work-item needs, or more.
};

/// The driver cannot build a kernel, or builds it wrongly. Another variant may still do.
class KernelFault : public Error {
public:
    using Error::Error;
};

/// A kernel object, and what is known of its program.
struct BuiltKernel {
    cl::Kernel handle{};
    const std::string* ptx = nullptr;  ///< It is empty for another vendor's driver.
    std::uint64_t digest = 0;          ///< Of its own source and its options.
};

/// Builds programs for one device, each once, and keeps them on disk. It may be used from many
/// threads, and different programs then build side by side.
class CLCompileContext {
public:
    CLCompileContext(cl::Context context, cl::Device device, const CLDeviceOptions& options,
                     bool debug, ProgramCache cache);

    /// A kernel object with arguments of its own. A failed build throws, with the compiler's log.
    BuiltKernel create_kernel(const CLProgram& program);

    /// Defines a macro in every later program. Nothing may be building.
    void define_for_all(const std::string& macro) { common_options_.insert("-D" + macro); }

    /// How many programs have been built from source.
    int builds() const { return builds_; }

    /// While one of these exists, each build is noted on disk first. A program whose note was left
    /// behind is declined, since it crashed or hung the compiler.
    class CrashGuard {
    public:
        explicit CrashGuard(CLCompileContext& context) : context_(context) { ++context_.cautious_; }
        CrashGuard(const CrashGuard&) = delete;
        CrashGuard& operator=(const CrashGuard&) = delete;
        ~CrashGuard() { --context_.cautious_; }

    private:
        CLCompileContext& context_;
    };

private:
    struct ProgramEntry {
        Mutex building;
        cl::Program program;
        std::string ptx;
        std::uint64_t digest = 0;
        std::optional<KernelFault> fault;
    };

    std::string options_for(const CLProgram& program) const;
    /// The program and its binary.
    std::pair<cl::Program, std::string> obtain(const CLProgram& program,
                                               const std::string& options);
    cl::Program from_binary(const std::string& binary, const std::string& name,
                            const std::string& options) const;
    cl::Program from_source(const std::string& source, const std::string& name,
                            const std::string& options) const;

    cl::Context context_;
    cl::Device device_;
    std::string device_key_;
    bool gives_ptx_;
    std::set<std::string> common_options_;
    ProgramCache cache_;
    std::atomic<int> builds_ = 0;
    std::atomic<int> cautious_ = 0;
    Mutex mutex_;
    std::map<std::string, ProgramEntry> entries_;
};

}  // namespace tandem::opencl
