// What the parts of the extension module share: how Python's values become Tandem's.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <tandem/tandem.hpp>

namespace tandem::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_device(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_image(nb::module_& module);
void bind_model(nb::module_& module);
void bind_decoder(nb::module_& module);
void bind_check(nb::module_& module);

using Integers = std::vector<std::int64_t>;

/// A function or class of the package's Python source.
inline nb::object from_package(const std::string& module, const char* name) {
    return nb::module_::import_(("tandem." + module).c_str()).attr(name);
}

/// Calls `body` while other Python threads run.
template <class Body>
auto unlocked(const Body& body) {
    const nb::gil_scoped_release released;
    return body();
}

[[noreturn]] inline void refuse(const std::string& message) {
    throw Error(ErrorCode::invalid_argument, message);
}

// Any object is let in as one of these, so that a wrong one gets an error that says what is wrong.
#define TANDEM_ARGUMENT(Class, annotation)                               \
    struct Class : nb::object {                                          \
        using nb::object::object;                                        \
        static constexpr auto Name = nb::detail::const_name(annotation); \
        static bool check_(nb::handle) { return true; }                  \
    }
TANDEM_ARGUMENT(ArrayLike, "tandem._types.ArrayLike");
TANDEM_ARGUMENT(Number, "float");
TANDEM_ARGUMENT(DeviceLike, "Device | str");
TANDEM_ARGUMENT(DTypeLike, "tandem._types.DTypeLike");
TANDEM_ARGUMENT(DTypeObject, "tandem._dtype.DType");
TANDEM_ARGUMENT(Inputs, "tandem._types.Inputs");
TANDEM_ARGUMENT(Outputs, "tandem._types.Outputs");
TANDEM_ARGUMENT(Shapes, "tandem._types.Shapes");
#undef TANDEM_ARGUMENT

/// A device with the request that opened it, which another process may answer differently.
struct NamedDevice {
    Device device;
    std::string name;
    DeviceOptions options;
};

NamedDevice to_device(nb::handle device);
NamedDevice named(const Device& device);
const Device& default_cpu();

inline bool is_cpu(const Device& device) { return device.info().kind == DeviceKind::cpu; }

/// A Tensor as it is, or an array as a tensor on a CPU device. It shares the array's memory if that
/// is dense and aligned.
Tensor to_tensor(nb::handle array, const Device& cpu = default_cpu());

/// The same, but it is an error if the memory cannot be shared.
Tensor to_output(nb::handle array);

/// Raises MissingFileError, which C++ has no code for.
void require_file(const std::filesystem::path& path);

/// The memory of a tensor on the CPU, as an object with DLPack's methods and the buffer protocol.
nb::object export_memory(const Tensor& tensor);

std::optional<Scalar> to_scalar(nb::handle number);
DType to_dtype(nb::handle dtype);
DTypeObject from_dtype(DType dtype);

using ShapeTuple = nb::typed<nb::tuple, int, nb::ellipsis>;
ShapeTuple to_tuple(std::span<const std::int64_t> values);

/// The place of a word in a list. The error for any other names the parameter and the choices.
size_t place_of(const std::string& word, const char* parameter, std::span<const char* const> words);

/// An enumerator, from the words for them all in their order.
template <class Enum>
Enum choose(const std::string& word, const char* parameter, std::span<const char* const> words) {
    return static_cast<Enum>(place_of(word, parameter, words));
}

/// A plan, with what it takes to make it again.
struct CompiledPlan {
    Plan plan;
    Model model;
    NamedDevice device;
    CompileOptions options;
};

using Bytes = std::optional<size_t>;
using Seconds = std::optional<double>;

/// A run heeds Ctrl-C, and ends with the exception of a signal's handler.
RunOptions limits_of(const Device& device, Bytes memory_limit, Seconds timeout);

/// A decoder, with what a report says of it.
struct BoundDecoder {
    Decoder decoder;
    NamedDevice device;
};

nb::list names_of(const std::vector<ValueInfo>& values);

/// A model's inputs in order, from arrays by place and by name, or from one list or dict of them.
std::vector<Tensor> to_inputs(const Model& model, nb::handle by_place, nb::handle by_name);

/// The same, where a sequence is a list of arrays, and an optional may be None.
std::vector<AnyValue> to_values(const Model& model, nb::handle by_place, nb::handle by_name);

/// Binds a struct whose fields are read-only properties, and are listed in its repr.
template <class Record>
nb::class_<Record> bind_record(nb::module_& module, const char* name, const char* doc) {
    return nb::class_<Record>(module, name, doc).def("__repr__", [](nb::handle self) {
        return nb::str(from_package("_display", "record")(self));
    });
}

}  // namespace tandem::python
