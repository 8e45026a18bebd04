#include "runtime/cl.hpp"

#include "fail.hpp"

namespace tandem::opencl {

std::string describe_status(cl_int status) {
#define TANDEM_STATUS(name) \
    {                       \
        name, #name         \
    }
    static constexpr std::pair<cl_int, const char*> names[] = {
        TANDEM_STATUS(CL_DEVICE_NOT_FOUND),
        TANDEM_STATUS(CL_DEVICE_NOT_AVAILABLE),
        TANDEM_STATUS(CL_COMPILER_NOT_AVAILABLE),
        TANDEM_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        TANDEM_STATUS(CL_OUT_OF_RESOURCES),
        TANDEM_STATUS(CL_OUT_OF_HOST_MEMORY),
        TANDEM_STATUS(CL_BUILD_PROGRAM_FAILURE),
        TANDEM_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        TANDEM_STATUS(CL_INVALID_VALUE),
        TANDEM_STATUS(CL_INVALID_PLATFORM),
        TANDEM_STATUS(CL_INVALID_DEVICE),
        TANDEM_STATUS(CL_INVALID_CONTEXT),
        TANDEM_STATUS(CL_INVALID_COMMAND_QUEUE),
        TANDEM_STATUS(CL_INVALID_MEM_OBJECT),
        TANDEM_STATUS(CL_INVALID_BINARY),
        TANDEM_STATUS(CL_INVALID_BUILD_OPTIONS),
        TANDEM_STATUS(CL_INVALID_KERNEL_NAME),
        TANDEM_STATUS(CL_INVALID_ARG_INDEX),
        TANDEM_STATUS(CL_INVALID_ARG_VALUE),
        TANDEM_STATUS(CL_INVALID_ARG_SIZE),
        TANDEM_STATUS(CL_INVALID_KERNEL_ARGS),
        TANDEM_STATUS(CL_INVALID_WORK_GROUP_SIZE),
        TANDEM_STATUS(CL_INVALID_WORK_ITEM_SIZE),
        TANDEM_STATUS(CL_INVALID_OPERATION),
        TANDEM_STATUS(CL_INVALID_BUFFER_SIZE),
        TANDEM_STATUS(CL_INVALID_GLOBAL_WORK_SIZE),
        TANDEM_STATUS(CL_PLATFORM_NOT_FOUND_KHR),
    };
#undef TANDEM_STATUS
    for (const auto& [code, name] : names) {
        if (code == status) {
            return fmt::format("{} ({})", name, status);
        }
    }
    return fmt::format("error {}", status);
}

void check(cl_int status, std::string_view action) {
    if (status == CL_SUCCESS) {
        return;
    }
    if (const char* closure = CLSymbols::closure()) {
        fail(ErrorCode::device_unavailable, "{}", closure);
    }
    const CLSymbols& symbols = CLSymbols::get();
    std::string cause = describe_status(status);
    if (const auto missing = symbols.missing(); status == CL_OUT_OF_RESOURCES && !missing.empty()) {
        cause += fmt::format("; {} lacks {}", symbols.library(), fmt::join(missing, ", "));
    }
    const bool memory =
        status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    fail(memory ? ErrorCode::out_of_memory : ErrorCode::device_failure, "OpenCL could not {}: {}",
         action, cause);
}

cl::Platform platform_of(cl_device_id device) {
    cl_platform_id platform = nullptr;
    check(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                          static_cast<void*>(&platform), nullptr),
          "describe a device");
    return cl::Platform(platform);
}

cl::Device device_from(cl_device_id id) {
    const auto version = ask<std::string>(platform_of(id), CL_PLATFORM_VERSION);
    if (!version.starts_with("OpenCL ") || version.find('.') == std::string::npos) {
        fail(ErrorCode::device_failure, "a platform gives its version as \"{}\"",
             printable(version));
    }
    return cl::Device(id, true);
}

}  // namespace tandem::opencl
