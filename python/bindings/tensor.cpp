// The Tensor class, and the ways to make one.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "bindings.hpp"

namespace tandem::python {
namespace {

Tensor moved(const Tensor& tensor, const Device& device) {
    return unlocked([&] { return tensor.to(device); });
}

Tensor as_array(const ArrayLike& values, const std::optional<DTypeLike>& dtype,
                const std::optional<DeviceLike>& device) {
    const std::optional<Device> wanted =
        device ? std::optional(to_device(*device).device) : std::nullopt;
    Tensor tensor = to_tensor(values, wanted && is_cpu(*wanted) ? *wanted : default_cpu());
    if (const DType type = dtype ? to_dtype(*dtype) : tensor.dtype(); type != tensor.dtype()) {
        tensor = unlocked([&] { return cast(tensor, type); });
    }
    return wanted ? moved(tensor, *wanted) : tensor;
}

/// The tensor on the CPU. `copy` is as in the array API: always, never, or where it is needed.
Tensor on_host(const Tensor& tensor, std::optional<bool> copy, nb::exception_type refusal) {
    if (is_cpu(tensor.device())) {
        const auto* start = static_cast<const std::byte*>(tensor.data());
        return copy == true ? Tensor::from_bytes(tensor.device(), tensor.type(),
                                                 {start, tensor.type().bytes()})
                            : tensor;
    }
    if (copy == false) {
        throw nb::builtin_exception(refusal, "a tensor on an OpenCL device has to be copied");
    }
    return moved(tensor, default_cpu());
}

nb::object to_numpy(const Tensor& tensor, nb::handle dtype, std::optional<bool> copy) {
    Tensor host = on_host(tensor, copy, nb::exception_type::value_error);
    if (host.dtype() == DType::bf16) {
        if (copy == false) {
            throw nb::value_error("NumPy has no bf16, so it has to be copied as f32");
        }
        host = unlocked([&] { return cast(host, DType::f32); });
    }
    return from_package("_arrays", "to_numpy")(export_memory(host), dtype, copy);
}

/// The start of DLPack's DLManagedTensorVersioned.
struct VersionedTensor {
    static constexpr const char* capsule_name = "dltensor_versioned";
    static constexpr std::uint64_t is_copied = 2;

    std::uint32_t version[2];
    void* context;
    void (*deleter)(VersionedTensor*);
    std::uint64_t flags;
};

nb::object to_dlpack(const Tensor& tensor, nb::handle stream, nb::handle max_version,
                     nb::handle device, std::optional<bool> copy) {
    nb::object capsule = export_memory(on_host(tensor, copy, nb::exception_type::buffer_error))
                             .attr("__dlpack__")("stream"_a = stream, "max_version"_a = max_version,
                                                 "dl_device"_a = device);
    if ((copy == true || !is_cpu(tensor.device())) &&
        PyCapsule_IsValid(capsule.ptr(), VersionedTensor::capsule_name) != 0) {
        void* managed = PyCapsule_GetPointer(capsule.ptr(), VersionedTensor::capsule_name);
        static_cast<VersionedTensor*>(managed)->flags |= VersionedTensor::is_copied;
    }
    return capsule;
}

nb::tuple tensor_state(const Tensor& tensor) {
    const Tensor host = on_host(tensor, std::nullopt, {});
    return nb::make_tuple(nb::bytes(host.data(), host.type().bytes()), to_string(host.dtype()),
                          to_tuple(host.shape()), named(tensor.device()));
}

void restore_tensor(Tensor* tensor, const nb::tuple& state) {
    const auto bytes = nb::cast<nb::bytes>(state[0]);
    new (tensor) Tensor(Tensor::from_bytes(
        to_device(state[3]).device, {to_dtype(state[1]), nb::cast<Integers>(state[2])},
        {static_cast<const std::byte*>(bytes.data()), bytes.size()}));
}

void bind_files(nb::module_& module) {
    using Path = std::filesystem::path;
    module.def(
        "load_tensor",
        [](const Path& path, const DeviceLike& device) {
            require_file(path);
            const Device target = to_device(device).device;
            return unlocked([&] { return load_tensor(target, path); });
        },
        "path"_a, "device"_a = "cpu", "Reads a .npy file, or an ONNX tensor from a .pb file.");
    module.def(
        "load_safetensors",
        [](const Path& path, const DeviceLike& device) {
            require_file(path);
            const Device target = to_device(device).device;
            return unlocked([&] { return load_safetensors(target, path); });
        },
        "path"_a, "device"_a = "cpu", "Reads every tensor of a safetensors file.");
}

}  // namespace

void bind_tensor(nb::module_& module) {
    const auto values = [](const Tensor& self) { return to_numpy(self, nb::none(), std::nullopt); };
    nb::class_<Tensor> type(module, "Tensor",
                            "A dense row-major array on a device. `asarray` makes one.");
    type.def_prop_ro("shape", [](const Tensor& self) { return to_tuple(self.shape()); })
        .def_prop_ro("ndim", [](const Tensor& self) { return self.shape().rank(); })
        .def_prop_ro("size", [](const Tensor& self) { return self.shape().count(); })
        .def_prop_ro("dtype", [](const Tensor& self) { return from_dtype(self.dtype()); })
        .def_prop_ro("device", [](const Tensor& self) { return named(self.device()); })
        .def(
            "to",
            [](const Tensor& self, const DeviceLike& device) {
                return moved(self, to_device(device).device);
            },
            "device"_a, "This tensor if it is on that device, and otherwise a copy there.")
        .def(
            "map", [](const Tensor& self) { return unlocked([&] { return self.map(); }); },
            "Waits, and gives a tensor on the CPU with the same elements. Where memory is unified, "
            "nothing is copied. The device cannot use this tensor while that one or its arrays "
            "exist.")
        .def("numpy", values, nb::sig("def numpy(self) -> tandem._types.NumPyArray"),
             "Waits for the values. On the CPU the array shares their memory. bf16 becomes f32.")
        .def(
            "tolist", [=](const Tensor& self) { return values(self).attr("tolist")(); },
            nb::sig("def tolist(self) -> typing.Any"))
        .def(
            "item", [=](const Tensor& self) { return values(self).attr("item")(); },
            nb::sig("def item(self) -> typing.Any"))
        .def("__float__",
             [=](const Tensor& self) { return nb::float_(values(self).attr("item")()); })
        .def("__int__", [=](const Tensor& self) { return nb::int_(values(self).attr("item")()); })
        .def("__bool__", [=](const Tensor& self) { return nb::bool_(values(self)); })
        .def("__len__",
             [](const Tensor& self) {
                 return self.shape().rank() > 0
                            ? self.shape()[0]
                            : throw nb::type_error("a tensor of rank 0 has no length");
             })
        .def(
            "__getitem__",
            [](nb::handle self, nb::handle index) {
                return nb::cast<Tensor>(from_package("_indexing", "select")(self, index));
            },
            "index"_a.none())
        .def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
             nb::sig("def __array__(self, dtype: tandem._types.DTypeLike | None = None, "
                     "copy: bool | None = None) -> tandem._types.NumPyArray"))
        .def("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
        .def(
            "__dlpack_device__", [](const Tensor&) { return std::pair(1, 0); },
            "The host, to which a tensor on an OpenCL device is copied.")
        .def("__repr__",
             [](nb::handle self) { return nb::str(from_package("_display", "tensor")(self)); })
        .def("__getstate__", tensor_state)
        .def("__setstate__", restore_tensor);
    type.attr("__array_priority__") = 100;  // So that `array @ tensor` is left to the tensor.

    module.def("asarray", as_array, "values"_a, "dtype"_a = nb::none(), "device"_a = nb::none(),
               "A tensor from a NumPy or PyTorch array, or from anything that NumPy takes. On the "
               "CPU, which is the default, it shares the memory of an array that is C-contiguous.");
    bind_files(module);
}

}  // namespace tandem::python
