#include "runtime/cl_symbols.hpp"

#include "fork.hpp"
#include "os.hpp"

namespace tandem::opencl {
namespace {

#define TANDEM_NAME(name) #name,
constexpr const char* function_names[] = {TANDEM_CL_FUNCTIONS(TANDEM_NAME)};
#undef TANDEM_NAME

std::atomic<bool> is_exiting = false;

std::vector<std::string> libraries_to_try() {
    if (std::string named = os::environment("TANDEM_OPENCL_LIBRARY"); !named.empty()) {
        return {std::move(named)};
    }
#if defined(_WIN32)
    return {"OpenCL.dll"};
#elif defined(__APPLE__)
    return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
#else
    // The versioned name comes first: the plain one may be an SDK's loader that sees less.
    return {
        "libOpenCL.so.1",
        "libOpenCL.so",
        "libGLES_mali.so",
        "libmali.so",
#if defined(__ANDROID__)
        "libOpenCL-pixel.so",
        "/vendor/lib64/libOpenCL.so",
        "/system/vendor/lib64/libOpenCL.so",
        "/vendor/lib64/egl/libGLES_mali.so",
#endif
    };
#endif
}

}  // namespace

const CLSymbols& CLSymbols::get() {
    // Never destroyed, since handles may be released while the process exits.
    static const CLSymbols* const symbols = new CLSymbols;
    return *symbols;
}

const char* CLSymbols::closure() {
    static FirstUse use;
    if (use.was_before_fork()) {
        return "OpenCL cannot be used after a fork from a process that has used it; fork before "
               "opening a device, or start the child without fork";
    }
    return is_exiting ? "OpenCL cannot be used once the process is exiting" : nullptr;
}

void CLSymbols::close_for_exit() { is_exiting = true; }

CLSymbols::CLSymbols() {
    for (const std::string& name : libraries_to_try()) {
        const os::Library opened(name);
        if (opened.handle == nullptr) {
            const std::string& reason = opened.failure;
            failures_.push_back(reason.starts_with(name) ? reason : (name + ": ").append(reason));
        } else if (opened.find("clGetPlatformIDs") == nullptr) {
            failures_.push_back(name + ": it has no clGetPlatformIDs");
        } else {
            library_ = name;
            for (size_t i = 0; i < addresses_.size(); ++i) {
                addresses_[i] = opened.find(function_names[i]);
            }
            return;
        }
    }
}

std::vector<std::string> CLSymbols::missing() const {
    std::vector<std::string> names;
    for (size_t i = 0; i < addresses_.size(); ++i) {
        if (addresses_[i] == nullptr && i != clSetKernelExecInfo_index) {
            names.emplace_back(function_names[i]);
        }
    }
    return names;
}

}  // namespace tandem::opencl
