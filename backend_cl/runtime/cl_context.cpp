#include "runtime/cl_context.hpp"

#include <cstdio>

#include "os.hpp"

namespace tandem::opencl {
namespace {

void CL_CALLBACK print_for_kernel(const char* text, size_t length, size_t, void*) {
    std::fwrite(text, 1, length, stdout);
}

cl::Context create_context(const cl::Device& device, bool arm_printf) {
    constexpr cl_context_properties printf_buffer_bytes = 1 << 20;
    const cl_context_properties with_printf[] = {
        CL_PRINTF_CALLBACK_ARM, reinterpret_cast<cl_context_properties>(print_for_kernel),
        CL_PRINTF_BUFFERSIZE_ARM, printf_buffer_bytes, 0};
    cl_int status = CL_SUCCESS;
    cl::Context context(clCreateContext(arm_printf ? with_printf : nullptr, 1, &device(), nullptr,
                                        nullptr, &status));
    check(status, "create a context");
    return context;
}

}  // namespace

CLContext::CLContext(Backend& owner, const CLHandles& handles, CLDeviceOptions device_options,
                     const std::filesystem::path& cache_folder)
    : backend(owner),
      device(handles.device),
      options(std::move(device_options)),
      tuning(static_tuning(options.target)),
      matrix_unit(MatrixUnit::of(options)),
      debug(os::environment("TANDEM_OPENCL_DEBUG") == "1"),
      context(handles.context() != nullptr
                  ? handles.context
                  : create_context(device, debug && options.has_extension("cl_arm_printf"))),
      queue(handles.queue() != nullptr ? CLQueue(handles.queue) : CLQueue(context, device, 0)),
      compiler(context, device, options, debug, ProgramCache(below(cache_folder, "programs"))),
      verdicts(below(cache_folder, "verdicts"), options.key() + matrix_unit->restriction()) {
    if (matrix_unit->needs_counters()) {
        queue.add_counters(context);
    }
}

}  // namespace tandem::opencl
