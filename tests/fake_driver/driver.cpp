// An OpenCL library for tests. It passes calls on to the real one, posing as another driver or
// failing as FAKE_CL says: "key=value;key=value". A function that is not defined here is found in
// the real library, which this one links. On its own clock, a launch takes 1 ms, or 20 if it is
// slow.
//
// clang-format off
//   name, vendor, version, driver, extensions  what the device says of itself; any `name` makes it a GPU
//   max_group, local_bytes, max_allocation     the device's limits
//   capability, discrete                       NVIDIA's major compute capability; it has its own memory
//   kernel_group                               the limit that built kernels report
//   real_group, refusal                        larger groups fail at launch, with this status
//   no_platforms                               clGetPlatformIDs gives -1001
//   cuts_list                                  clGetPlatformIDs cuts OCL_ICD_FILENAMES short in place
//   empty_platform = error | zero | unset      one comes first, and has no devices in this way
//   fail, status                               this function fails with this status
//   slow, lazy, crash                          programs with this in their options are slowed, do nothing
//                                              when launched, or kill the process as they build
//   drop, cut                                  this launch, counted from the last change of FAKE_CL, is
//                                              left out, or loses its last group
//   find, put                                  programs are built with one text in the place of another
//   prelude                                    a file that goes before the source of every program
//   sub_group, units                           the least size that Intel's query gives; compute units
//   platform                                   the platform's name
//   no_images                                  it has no image objects
//   quick                                      launches take no time on its clock
//   segfault                                   programs with this in their options crash as they build
//   dump                                       a folder that gets each program's source and options, in
//                                              the place of building it. Launches then do nothing, and reads give zeros
//   log                                        a file that gets a line for each call of interest
// clang-format on
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#pragma GCC visibility push(default)
#include <CL/opencl.h>
#pragma GCC visibility pop
#include <dlfcn.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

namespace {

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(real_library(), #name))

std::atomic<long> elapsed_ms = 0;

void* real_library() { return dlopen("libOpenCL.so.1", RTLD_NOW); }

/// An empty text if the key is not there, and "1" if it has no value.
std::string setting(const std::string& key) {
    const char* text = std::getenv("FAKE_CL");
    std::istringstream entries(text != nullptr ? text : "");
    for (std::string entry; std::getline(entries, entry, ';');) {
        if (entry == key || entry.starts_with(key + "=")) {
            return entry == key ? "1" : entry.substr(key.size() + 1);
        }
    }
    return "";
}

long number(const std::string& key, long missing) {
    return setting(key).empty() ? missing : std::stol(setting(key));
}

template <class... Words>
void log(const Words&... words) {
    std::ostringstream line;
    ((line << words << ' '), ...);
    std::ofstream(setting("log"), std::ios::app) << line.str() + '\n';
}

bool is_dumping() { return !setting("dump").empty(); }

cl_int injected(const char* function) {
    return setting("fail") == function ? static_cast<cl_int>(number("status", -5)) : 0;
}

cl_int answer(const void* bytes, size_t length, size_t room, void* value, size_t* size) {
    if (value != nullptr && room < length) {
        return CL_INVALID_VALUE;
    }
    if (value != nullptr) {
        std::memcpy(value, bytes, length);
    }
    if (size != nullptr) {
        *size = length;
    }
    return CL_SUCCESS;
}

cl_platform_id empty_platform() {
    static int identity = 0;
    return reinterpret_cast<cl_platform_id>(&identity);
}

/// Each program's build options. It is never destroyed, as a driver's state is not.
struct Programs {
    std::mutex mutex;
    std::map<cl_program, std::string> options;
    std::map<cl_program, std::string> sources;  ///< Those that are to be dumped.
    std::string settings;
    long launches = 0;  ///< Since the settings changed.
};

Programs& programs() {
    static auto* const all = new Programs;
    return *all;
}

bool singled_out(const std::string& key, const std::string& options) {
    return !setting(key).empty() && options.find(setting(key)) != std::string::npos;
}

long count_launch() {
    const std::scoped_lock lock(programs().mutex);
    const char* settings = std::getenv("FAKE_CL");
    if (settings != nullptr && std::exchange(programs().settings, settings) != settings) {
        programs().launches = 0;
    }
    return programs().launches++;
}

std::string options_of(cl_kernel kernel) {
    cl_program program = nullptr;
    REAL(clGetKernelInfo)(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program),
                          static_cast<void*>(&program), nullptr);
    const std::scoped_lock lock(programs().mutex);
    return programs().options[program];
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
    static const int noted = std::atexit([] { log("exit"); });
    static_cast<void>(noted);
    if (!setting("no_platforms").empty()) {
        return CL_PLATFORM_NOT_FOUND_KHR;
    }
    if (char* list = std::getenv("OCL_ICD_FILENAMES"); list && !setting("cuts_list").empty()) {
        log(std::string("drivers ") + list);
        list[std::strcspn(list, ":")] = '\0';
    }
    const cl_uint extra = setting("empty_platform").empty() ? 0 : 1;
    if (platforms != nullptr && extra > 0) {
        *platforms++ = empty_platform();
        --room;
    }
    const cl_int status = REAL(clGetPlatformIDs)(room, platforms, count);
    if (count != nullptr) {
        *count += extra;
    }
    return status;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void* value,
                         size_t* size) {
    const std::string text = name == CL_PLATFORM_NAME ? setting("platform") : "";
    return text.empty() ? REAL(clGetPlatformInfo)(platform, name, room, value, size)
                        : answer(text.c_str(), text.size() + 1, room, value, size);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id* devices, cl_uint* count) {
    if (platform != empty_platform()) {
        return REAL(clGetDeviceIDs)(platform, type, room, devices, count);
    }
    if (setting("empty_platform") == "zero") {
        *count = 0;
    }
    return setting("empty_platform") == "error" ? CL_DEVICE_NOT_FOUND : CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* value,
                       size_t* size) {
    const std::map<cl_device_info, const char*> texts{
        {CL_DEVICE_NAME, "name"},       {CL_DEVICE_VENDOR, "vendor"},
        {CL_DEVICE_VERSION, "version"}, {CL_DRIVER_VERSION, "driver"},
        {CL_DEVICE_PROFILE, "profile"}, {CL_DEVICE_EXTENSIONS, "extensions"}};
    if (const std::string text = texts.contains(name) ? setting(texts.at(name)) : "";
        !text.empty()) {
        return answer(text.c_str(), text.size() + 1, room, value, size);
    }
    const std::map<cl_device_info, const char*> words{
        {CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, "capability"},
        {CL_DEVICE_MAX_COMPUTE_UNITS, "units"},
        {CL_DEVICE_IMAGE_SUPPORT, "no_images"},
        {CL_DEVICE_HOST_UNIFIED_MEMORY, "discrete"}};
    if (words.contains(name) && !setting(words.at(name)).empty()) {
        const auto word = static_cast<cl_uint>(name == CL_DEVICE_HOST_UNIFIED_MEMORY ||
                                                       name == CL_DEVICE_IMAGE_SUPPORT
                                                   ? 0
                                                   : number(words.at(name), 0));
        return answer(&word, sizeof(word), room, value, size);
    }
    const std::map<cl_device_info, long> numbers{
        {CL_DEVICE_TYPE, setting("name").empty() ? 0 : CL_DEVICE_TYPE_GPU},
        {CL_DEVICE_MAX_WORK_GROUP_SIZE, number("max_group", 0)},
        {CL_DEVICE_LOCAL_MEM_SIZE, number("local_bytes", 0)},
        {CL_DEVICE_MAX_MEM_ALLOC_SIZE, number("max_allocation", 0)},
        {CL_DEVICE_SUB_GROUP_SIZES_INTEL, number("sub_group", 0)},
        {CL_DEVICE_SCHEDULING_CONTROLS_CAPABILITIES_ARM,
         CL_DEVICE_SCHEDULING_WORKGROUP_BATCH_SIZE_MODIFIER_ARM}};
    if (numbers.contains(name) && numbers.at(name) != 0) {
        return answer(&numbers.at(name), sizeof(long), room, value, size);
    }
    return REAL(clGetDeviceInfo)(device, name, room, value, size);
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices,
                           void(CL_CALLBACK* notify)(const char*, const void*, size_t, void*),
                           void* data, cl_int* status) {
    for (; properties != nullptr && properties[0] != 0; properties += 2) {
        if (properties[0] == CL_PRINTF_CALLBACK_ARM) {
            const auto print =
                __builtin_bit_cast(void (*)(const char*, size_t, size_t, void*), properties[1]);
            print("from Arm's printf\n", 18, 1, nullptr);
        } else if (properties[0] == CL_PRINTF_BUFFERSIZE_ARM) {
            log("printf_buffer", properties[1]);
        }
    }
    return (*status = injected("clCreateContext")) != 0
               ? nullptr
               : REAL(clCreateContext)(nullptr, count, devices, notify, data, status);
}

cl_int clRetainContext(cl_context context) { return REAL(clRetainContext)(context); }

cl_int clReleaseContext(cl_context context) {
    log("release_context");
    return REAL(clReleaseContext)(context);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* status) {
    log((properties & CL_QUEUE_PROFILING_ENABLE) != 0 ? "profiling_queue" : "plain_queue");
    return REAL(clCreateCommandQueue)(context, device, properties, status);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                     const size_t* lengths, cl_int* status) {
    log("from_source");
    std::string source = lengths != nullptr ? std::string(strings[0], lengths[0]) : strings[0];
    if (const size_t at = source.find(setting("find")); at != std::string::npos) {
        source.replace(at, setting("find").size(), setting("put"));
    }
    std::ostringstream prelude;
    prelude << std::ifstream(setting("prelude")).rdbuf();
    source.insert(0, prelude.str());
    const char* text = is_dumping() ? "kernel void idle() {}" : source.c_str();
    cl_program program = REAL(clCreateProgramWithSource)(context, count, &text, nullptr, status);
    const std::scoped_lock lock(programs().mutex);
    programs().sources[program] = is_dumping() ? source : "";
    return program;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* lengths, const unsigned char** binaries,
                                     cl_int* each, cl_int* status) {
    return (*status = injected("clCreateProgramWithBinary")) != 0
               ? nullptr
               : REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, each,
                                                 status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void(CL_CALLBACK* notify)(cl_program, void*),
                      void* data) {
    if (singled_out("crash", options) || singled_out("segfault", options)) {
        std::raise(singled_out("crash", options) ? SIGKILL : SIGSEGV);
    }
    {
        const std::scoped_lock lock(programs().mutex);
        programs().options[program] = options;
        if (is_dumping()) {
            const std::string text = "// " + (options + ('\n' + programs().sources[program]));
            const std::string name = std::to_string(std::hash<std::string>{}(text));
            std::ofstream(setting("dump") + "/" + name + ".cl") << text;
        }
    }
    return REAL(clBuildProgram)(program, count, devices, is_dumping() ? "" : options, notify, data);
}

cl_int clGetProgramInfo(cl_program program, cl_program_info name, size_t room, void* value,
                        size_t* size) {
    if (name == CL_PROGRAM_BINARIES) {
        log("get_binary");
    }
    return REAL(clGetProgramInfo)(program, name, room, value, size);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
    cl_kernel kernel = REAL(clCreateKernel)(program, is_dumping() ? "idle" : name, status);
    size_t kernels = 0;
    REAL(clGetProgramInfo)(program, CL_PROGRAM_NUM_KERNELS, sizeof(kernels), &kernels, nullptr);
    log(kernels > 1 ? "crowded_program" : "create_kernel");
    return kernel;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void* value,
                                size_t* size) {
    if (const long limit = number("kernel_group", 0);
        name == CL_KERNEL_WORK_GROUP_SIZE && limit > 0) {
        return answer(&limit, sizeof(limit), room, value, size);
    }
    return REAL(clGetKernelWorkGroupInfo)(kernel, device, name, room, value, size);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    log("set_argument");
    return is_dumping() ? CL_SUCCESS : REAL(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void* to, cl_uint waits, const cl_event* awaited,
                           cl_event* event) {
    if (is_dumping()) {
        std::memset(to, 0, size);
        return CL_SUCCESS;
    }
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, to, waits, awaited,
                                     event);
}

cl_int clFlush(cl_command_queue queue) {
    log("flush");
    return REAL(clFlush)(queue);
}

cl_int clSetKernelExecInfo(cl_kernel, cl_kernel_exec_info name, size_t size, const void* value) {
    if (name != CL_KERNEL_EXEC_INFO_WORKGROUP_BATCH_SIZE_MODIFIER_ARM || size != sizeof(cl_int)) {
        return CL_INVALID_VALUE;
    }
    log("modifier", *static_cast<const cl_int*>(value));
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint waits, const cl_event* awaited, cl_event* event) {
    const auto items = static_cast<long>(local[0] * local[1] * local[2]);
    const bool uniform = global[0] % local[0] + global[1] % local[1] + global[2] % local[2] == 0;
    if (!uniform || items > number("max_group", items) || items > number("kernel_group", items)) {
        log("illegal_launch");
        return CL_INVALID_WORK_GROUP_SIZE;
    }
    if (items > number("real_group", items)) {
        log("refused_launch");
        return static_cast<cl_int>(number("refusal", CL_OUT_OF_RESOURCES));
    }
    log(offset != nullptr ? "later_piece" : "launch", event != nullptr ? "new_event" : "");
    const std::string options = options_of(kernel);
    elapsed_ms += singled_out("slow", options) ? 20 : setting("quick").empty() ? 1 : 0;
    if (const cl_int status = injected("clEnqueueNDRangeKernel");
        status != 0 || singled_out("lazy", options) || is_dumping()) {
        return status;
    }
    const long launch = count_launch();
    const size_t items_x =
        launch == number("drop", -1) ? 0 : global[0] - (launch == number("cut", -1) ? local[0] : 0);
    if (items_x == 0) {
        return REAL(clEnqueueMarkerWithWaitList)(queue, waits, awaited, event);
    }
    const size_t kept[] = {items_x, global[1], global[2]};
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, kept, local, waits, awaited,
                                        event);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void* value,
                               size_t* size) {
    log("event_time");
    return REAL(clGetEventProfilingInfo)(event, name, room, value, size);
}

cl_int clReleaseEvent(cl_event event) {
    log("release_event");
    return REAL(clReleaseEvent)(event);
}

cl_int clFinish(cl_command_queue queue) {
    log("finish");
    const cl_int status = REAL(clFinish)(queue);
    return status != 0 ? status : injected("clFinish");
}

// NOLINTEND(readability-identifier-naming)

extern "C" [[gnu::visibility("default")]] double fake_cl_seconds() {
    return 1e-3 * static_cast<double>(elapsed_ms);
}
