#include <nanobind/stl/filesystem.h>

#include <list>

#include "bindings.hpp"

namespace tandem::python {
namespace {

/// Devices stay open, so that tensors on "opencl" can meet. The GIL guards this.
std::list<NamedDevice>& opened() {
    static auto* const devices = new std::list<NamedDevice>;
    return *devices;
}

/// A forked child cannot use its parent's OpenCL devices, and "auto" must be answered anew there.
void forget_opencl_names() {
    for (NamedDevice& known : opened()) {
        known.name = is_cpu(known.device) ? known.name : known.device.info().id;
    }
}

NamedDevice open_device(const std::string& name, const DeviceOptions& options) {
    for (const NamedDevice& known : opened()) {
        if (known.name == name && known.options == options) {
            return known;
        }
    }
    Device device = unlocked([&] { return Device::open(name, options); });
    for (const std::string& warning : device.info().warnings) {
        if (PyErr_WarnEx(PyExc_RuntimeWarning, warning.c_str(), 1) != 0) {
            throw nb::python_error();
        }
    }
    for (const NamedDevice& known : opened()) {
        if (known.device.info().id == device.info().id && known.options == options) {
            device = known.device;
        }
    }
    return opened().emplace_back(NamedDevice{device, name, options});
}

/// A driver may crash if the process ends while its threads are still working.
void finish_all() {
    for (const NamedDevice& known : opened()) {
        try {
            unlocked([&] { known.device.finish(); });
        } catch (const Error&) {
            continue;  // Nobody is left to use its results.
        }
    }
}

void bind_device_info(nb::module_& module) {
    static constexpr const char* kinds[] = {"cpu", "opencl_cpu", "opencl_gpu",
                                            "opencl_accelerator"};
    bind_record<DeviceInfo>(module, "DeviceInfo", "What a device is and what it can do.")
        .def_ro("id", &DeviceInfo::id, "The name that opens it.")
        .def_prop_ro(
            "kind", [](const DeviceInfo& info) { return kinds[static_cast<int>(info.kind)]; },
            "'cpu', 'opencl_cpu', 'opencl_gpu' or 'opencl_accelerator'.")
        .def_ro("name", &DeviceInfo::name)
        .def_ro("vendor", &DeviceInfo::vendor)
        .def_ro("driver", &DeviceInfo::driver)
        .def_ro("target", &DeviceInfo::target)
        .def_ro("compute_units", &DeviceInfo::compute_units)
        .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
        .def_ro("discrete", &DeviceInfo::discrete)
        .def_ro("features", &DeviceInfo::features)
        .def_ro("warnings", &DeviceInfo::warnings);
    module.def(
        "devices", [] { return unlocked(Device::list).devices; },
        "The CPU, and then each usable OpenCL device.");
}

}  // namespace

NamedDevice to_device(nb::handle device) {
    if (nb::isinstance<nb::str>(device)) {
        return open_device(nb::cast<std::string>(device), {});
    }
    if (!nb::isinstance<NamedDevice>(device)) {
        throw nb::type_error(
            nb::str("a device is a Device or its name, not {!r}").format(device).c_str());
    }
    return nb::cast<NamedDevice>(device);
}

NamedDevice named(const Device& device) {
    for (const NamedDevice& known : opened()) {
        if (known.device == device) {
            return {device, device.info().id, known.options};
        }
    }
    return {device, device.info().id, {}};
}

const Device& default_cpu() {
    // Opening lets go of the GIL, which must not happen within a static's initialisation.
    static const Device* cpu = nullptr;
    if (cpu == nullptr) {
        cpu = new Device(open_device("cpu", {}).device);
    }
    return *cpu;
}

void bind_device(nb::module_& module) {
    using Path = std::optional<std::filesystem::path>;
    const auto init = [](NamedDevice* self, const std::string& name, int threads,
                         const std::string& cpu_isa, const Path& cache_folder,
                         const Path& tuning_file, bool check) {
        new (self) NamedDevice(open_device(
            name, {threads, cpu_isa, cache_folder.value_or(""), tuning_file.value_or(""), check}));
    };
    const auto reduce = [](const NamedDevice& self) {
        const auto path = [](const std::filesystem::path& given) {
            return given.empty() ? Path() : given;
        };
        const DeviceOptions& options = self.options;
        const nb::object open =
            nb::module_::import_("functools")
                .attr("partial")(
                    nb::type<NamedDevice>(), "threads"_a = options.threads,
                    "cpu_isa"_a = options.cpu_isa, "cache_folder"_a = path(options.cache_folder),
                    "tuning_file"_a = path(options.tuning_file), "check"_a = options.check);
        return nb::make_tuple(open, nb::make_tuple(self.name));
    };
    bind_device_info(module);
    nb::class_<NamedDevice>(
        module, "Device",
        "The CPU backend or an OpenCL device. It is opened once for each set of "
        "options, and pickles as its name.")
        .def("__init__", init, "name"_a = "auto", nb::kw_only(), "threads"_a = 0, "cpu_isa"_a = "",
             "cache_folder"_a = nb::none(), "tuning_file"_a = nb::none(), "check"_a = false,
             "Opens 'auto', 'cpu', 'opencl', 'opencl:INDEX' or 'opencl:PART_OF_NAME'.")
        .def_prop_ro("info", [](const NamedDevice& self) { return self.device.info(); })
        .def(
            "finish", [](const NamedDevice& self) { unlocked([&] { self.device.finish(); }); },
            "Waits for all the work that has been started on it.")
        .def("__eq__",
             [](const NamedDevice& self, nb::handle other) {
                 return nb::isinstance<NamedDevice>(other) &&
                        nb::cast<NamedDevice>(other).device == self.device;
             })
        .def("__hash__",
             [](const NamedDevice& self) { return nb::hash(nb::cast(self.device.info().id)); })
        .def("__repr__",
             [](const NamedDevice& self) { return "Device('" + self.device.info().id + "')"; })
        .def("__reduce__", reduce);
    nb::module_::import_("os").attr("register_at_fork")("after_in_child"_a =
                                                            nb::cpp_function(forget_opencl_names));
    nb::module_::import_("atexit").attr("register")(nb::cpp_function(finish_all));
}

}  // namespace tandem::python
