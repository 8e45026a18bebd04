#include "runtime/discovery.hpp"

#include <cstdlib>

#include "fail.hpp"
#include "fork.hpp"
#include "runtime/icd_files.hpp"

namespace tandem::opencl {
namespace {

/// Asks for a count and then for the list. Having none may be an error, a count of zero, or a count
/// that is left as it was.
template <class Handle, class Ask>
std::vector<Handle> list_of(Ask ask, cl_int none, std::string_view action) {
    cl_uint count = 0;
    const cl_int status = ask(0, nullptr, &count);
    if (status == none || (status == CL_SUCCESS && count == 0)) {
        return {};
    }
    check(status, action);
    std::vector<Handle> handles(count);
    check(ask(count, handles.data(), nullptr), action);
    return handles;
}

/// Khronos's loader cuts its list of drivers apart in the environment itself, and a child process
/// would then see only the first. The bytes are put back, since `setenv` would race with readers.
std::vector<cl_platform_id> list_platforms() {
    char* const listed = std::getenv("OCL_ICD_FILENAMES");
    const std::string whole = listed != nullptr ? listed : "";
    const auto ask = [&](cl_uint room, cl_platform_id* platforms, cl_uint* count) {
        const cl_int status = clGetPlatformIDs(room, platforms, count);
        if (listed != nullptr && listed != whole) {
            whole.copy(listed, whole.size());
        }
        return status;
    };
    return list_of<cl_platform_id>(ask, CL_PLATFORM_NOT_FOUND_KHR, "list its platforms");
}

/// One driver's failure must not hide another's devices.
template <class Body>
void noting_errors(std::vector<std::string>& notes, Body body) {
    try {
        body();
    } catch (const Error& error) {
        notes.emplace_back(error.what());
    }
}

void add_devices(cl_platform_id platform, std::vector<FoundDevice>& found,
                 std::vector<std::string>& notes) {
    const auto ask = [&](cl_uint room, cl_device_id* devices, cl_uint* count) {
        return clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
    };
    for (cl_device_id id : list_of<cl_device_id>(ask, CL_DEVICE_NOT_FOUND, "list its devices")) {
        noting_errors(notes, [&] {
            const cl::Device device = device_from(id);
            CLDeviceOptions options = CLDeviceOptions::query(device);
            if (const auto refusal = options.refusal()) {
                notes.push_back(fmt::format("{} is left out: {}", options.name, *refusal));
            } else {
                found.push_back({device, std::move(options)});
            }
        });
    }
}

}  // namespace

std::vector<FoundDevice> discover_devices(std::vector<std::string>& notes) {
    if (const char* closure = CLSymbols::closure()) {
        notes.emplace_back(closure);
        return {};
    }
    const CLSymbols& symbols = CLSymbols::get();
    if (symbols.library().empty()) {
        notes.push_back(fmt::format("no OpenCL library could be opened; tried\n  {}",
                                    fmt::join(symbols.failures(), "\n  ")));
        return {};
    }
    // Loaders and drivers set themselves up in these calls, and not all do so thread-safely.
    static Mutex mutex;
    const std::scoped_lock lock(mutex);

    std::vector<FoundDevice> found;
    noting_errors(notes, [&] {
        const std::vector<cl_platform_id> platforms = list_platforms();
        for (cl_platform_id platform : platforms) {
            noting_errors(notes, [&] { add_devices(platform, found, notes); });
        }
        const std::vector<std::string> failures = drivers_that_fail(platforms.size());
        notes.insert(notes.end(), failures.begin(), failures.end());
        if (found.empty() && failures.empty()) {
            notes.push_back(fmt::format("{} was opened, but {}", symbols.library(),
                                        platforms.empty() ? "no OpenCL driver is installed"
                                                          : "no platform has a usable device"));
        }
    });
    return found;
}

}  // namespace tandem::opencl
