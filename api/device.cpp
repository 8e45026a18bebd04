// Choosing and opening devices.
#include <algorithm>

#include "cl_backend.hpp"
#include "cpu_backend.hpp"
#include "device_options.hpp"
#include "devices.hpp"
#include "os.hpp"
#include "text.hpp"

namespace tandem {
namespace {

std::filesystem::path default_cache_folder() {
    if (const std::string own = os::environment("TANDEM_CACHE_DIR"); !own.empty()) {
        return os::path_of(own);
    }
    const std::filesystem::path home = os::cache_home();
    return home.empty() ? home : home / "tandem";
}

Device open_cpu(const DeviceOptions& options, std::vector<std::string> warnings = {}) {
    return device_on(cpu::open_backend(options.threads, options.cpu_isa, std::move(warnings)),
                     options);
}

/// Positions in the list, from the best device: discrete, then any other that is not a CPU.
std::vector<size_t> ranked(const std::vector<DeviceInfo>& devices) {
    const auto merit = [&](size_t index) {
        const DeviceInfo& device = devices[index];
        return std::tuple(device.kind != DeviceKind::opencl_cpu, device.discrete,
                          device.kind == DeviceKind::opencl_gpu, device.memory_bytes);
    };
    std::vector<size_t> order;
    for (size_t index = 0; index < devices.size(); ++index) {
        order.push_back(index);
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return merit(a) > merit(b); });
    return order;
}

Device open_best(const DeviceOptions& options) {
    const DeviceList list = opencl::list_devices();
    opencl::Opening opening = opening_for(options);
    opening.is_named = false;
    for (const size_t index : ranked(list.devices)) {
        const DeviceInfo& device = list.devices[index];
        try {
            if (device.kind != DeviceKind::opencl_cpu) {
                return device_on(opencl::open_backend(index, opening), options);
            }
        } catch (const Error& error) {
            // A GPU that is listed may be taken, wrong or slow. A bad file or setting is no reason.
            if (error.code() == ErrorCode::bad_file ||
                error.code() == ErrorCode::invalid_argument) {
                throw;
            }
            const std::string_view reason = error.what();
            opening.warnings.push_back(fmt::format("{} ({}) is passed over: {}", device.id,
                                                   device.name,
                                                   reason.substr(0, reason.find('\n'))));
        }
    }
    return open_cpu(options, opening.warnings);
}

/// `wanted` is an index or part of a name or vendor, in lower case. Empty matches any device.
Device open_opencl(const std::string& wanted, const DeviceOptions& options) {
    const DeviceList list = opencl::list_devices();
    // A longer number is a model's, such as 4090.
    const auto position = wanted.size() <= 2 ? parse_integer<size_t>(wanted) : std::nullopt;
    for (const size_t index : ranked(list.devices)) {
        const DeviceInfo& device = list.devices[index];
        const std::string names = lower_case(device.name + '\n' + device.vendor);
        if (position ? *position == index : names.find(wanted) != std::string::npos) {
            return device_on(opencl::open_backend(index, opening_for(options)), options);
        }
    }
    std::vector<std::string> facts = list.notes;
    for (const DeviceInfo& device : list.devices) {
        facts.push_back(fmt::format("{} is {} ({})", device.id, device.name, device.vendor));
    }
    fail(ErrorCode::device_unavailable, "there is no OpenCL device{}: {}",
         wanted.empty() ? "" : fmt::format(" \"{}\"", printable(wanted)),
         fmt::format("{}", fmt::join(facts, "; ")));
}

Device open_named(std::string_view given, const DeviceOptions& options) {
    constexpr std::string_view prefix = "opencl:";
    const std::string name = lower_case(std::string(given));
    if (name == "auto") {
        return open_best(options);
    }
    if (name == "cpu") {
        return open_cpu(options);
    }
    if (name == "opencl") {
        return open_opencl("", options);
    }
    require(name.starts_with(prefix) && name != prefix,
            "unknown device \"{}\"; use auto, cpu, opencl, opencl:INDEX or opencl:NAME",
            printable(given));
    return open_opencl(name.substr(prefix.size()), options);
}

}  // namespace

DeviceOptions with_environment(DeviceOptions options) {
    require(options.threads >= 0, "the number of threads cannot be {}", options.threads);
    if (const std::string text = os::environment("TANDEM_THREADS");
        options.threads == 0 && !text.empty()) {
        options.threads = parse_integer<int>(text).value_or(-1);
        require(options.threads >= 0, "TANDEM_THREADS must be a number of threads, not \"{}\"",
                printable(text));
    }
    if (options.cpu_isa.empty()) {
        options.cpu_isa = os::environment("TANDEM_CPU_ISA");
    }
    if (options.cache_folder.empty()) {
        options.cache_folder = default_cache_folder();
    }
    return options;
}

opencl::Opening opening_for(const DeviceOptions& options) {
    return {options.cache_folder, options.tuning_file,
            [options] { return cpu::open_backend(options.threads, options.cpu_isa); }};
}

Device Device::open(std::string_view name, const DeviceOptions& options) {
    const DeviceOptions settled = with_environment(options);
    const std::string meant = os::environment("TANDEM_DEVICE");
    if (lower_case(std::string(name)) == "auto" && !meant.empty()) {
        return in_context("TANDEM_DEVICE", [&] { return open_named(meant, settled); });
    }
    return open_named(name, settled);
}

DeviceList Device::list() {
    DeviceList list = opencl::list_devices();
    list.devices.insert(list.devices.begin(), open("cpu").info());
    return list;
}

const DeviceInfo& Device::info() const { return backend_of(*this).info(); }

void Device::finish() const { backend_of(*this).finish(); }

Device device_on(std::shared_ptr<Backend> backend, const DeviceOptions& options) {
    DeviceOptions plain = options;
    plain.check = false;
    return Internals::device(
        {std::move(backend), plain, options.check ? std::optional(open_cpu(plain)) : std::nullopt});
}

Device open_host_device() {
    Internals::DeviceState state = Internals::of(Device::open("cpu", {.threads = 1}));
    state.folds = true;
    return Internals::device(std::move(state));
}

Device cpu_beside(const Device& device) {
    const auto& state = Internals::of(device);
    return state.reference ? *state.reference : is_host(device) ? device : open_cpu(state.options);
}

bool share_memory(const Device& a, const Device& b) { return a == b || (is_host(a) && is_host(b)); }

}  // namespace tandem
