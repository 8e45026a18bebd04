// Arrays, numbers, types and words, from Python and back.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>

#include <algorithm>

#include "bindings.hpp"

namespace tandem::python {
namespace {

constexpr int dtype_count = static_cast<int>(DType::u64) + 1;

nb::dlpack::dtype dlpack_type(DType dtype) {
    using enum nb::dlpack::dtype_code;
    const auto code = dtype == DType::bf16      ? Bfloat
                      : dtype == DType::boolean ? Bool
                      : dtype >= DType::u8      ? UInt
                      : dtype >= DType::i8      ? Int
                                                : Float;
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

template <class Test>
std::optional<DType> find_dtype(const Test& fits) {
    for (int i = 0; i < dtype_count; ++i) {
        if (fits(static_cast<DType>(i))) {
            return static_cast<DType>(i);
        }
    }
    return std::nullopt;
}

/// PyTorch may negate a tensor by setting a bit, which DLPack does not carry.
bool is_lazily_negated(nb::handle array) {
    return PyType_HasFeature(Py_TYPE(array.ptr()), Py_TPFLAGS_HEAPTYPE) != 0 &&
           nb::hasattr(array, "is_neg") && nb::bool_(array.attr("is_neg")());
}

enum class Use { input, output };

/// A tensor over an array's own memory, if a tensor can use that as it is. Bools whose true bytes
/// are not 1 are copied, or for an output put right in place.
template <class... Access>
std::optional<Tensor> shared_with(nb::handle object, const Device& cpu, Use use = Use::input) {
    using Array = nb::ndarray<nb::c_contig, nb::device::cpu, Access...>;
    const auto array = std::make_shared<Array>();
    if (is_lazily_negated(object) || !nb::try_cast(object, *array, false) || !array->is_valid()) {
        return std::nullopt;
    }
    const auto dtype = find_dtype([&](DType own) { return dlpack_type(own) == array->dtype(); });
    if (!dtype || reinterpret_cast<std::uintptr_t>(array->data()) % size_of(*dtype) != 0) {
        return std::nullopt;
    }
    const TensorType type{*dtype, Shape(std::span(array->shape_ptr(), array->ndim()))};
    const std::span bytes(static_cast<const std::byte*>(array->data()), array->nbytes());
    const auto wrapped = [&] {
        if constexpr (Array::ReadOnly) {
            return Tensor::wrap_const_bytes(cpu, type, bytes, array);
        } else {
            auto* start = static_cast<std::byte*>(array->data());
            return Tensor::wrap_bytes(cpu, type, {start, array->nbytes()}, array);
        }
    };
    try {
        return wrapped();
    } catch (const Error&) {
        if (*dtype != DType::boolean) {
            throw;
        }
    }
    Tensor copy = Tensor::from_bytes(cpu, type, bytes);
    if (use == Use::input) {
        return copy;
    }
    copy.read_bytes({const_cast<std::byte*>(bytes.data()), bytes.size()});
    return wrapped();
}

std::optional<Tensor> shared_with_any(nb::handle object, const Device& cpu) {
    auto tensor = shared_with<>(object, cpu);
    return tensor ? tensor : shared_with<nb::ro>(object, cpu);
}

template <class... Access>
nb::object exported(const Tensor& tensor) {
    const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
    return nb::cast(nb::ndarray<nb::array_api, Access...>(
        tensor.data(), shape.size(), shape.data(), nb::cast(tensor, nb::rv_policy::copy), nullptr,
        dlpack_type(tensor.dtype()), nb::device::cpu::value));
}

}  // namespace

Tensor to_tensor(nb::handle array, const Device& cpu) {
    if (nb::isinstance<Tensor>(array)) {
        return nb::cast<Tensor>(array);
    }
    if (auto tensor = shared_with_any(array, cpu)) {
        return *tensor;
    }
    const nb::object dense = from_package("_arrays", "dense")(array);
    if (auto tensor = shared_with_any(dense, cpu)) {
        return *tensor;
    }
    throw nb::type_error(nb::str("a tensor cannot hold {}").format(dense.attr("dtype")).c_str());
}

Tensor to_output(nb::handle array) {
    const auto tensor = nb::isinstance<Tensor>(array)
                            ? nb::cast<Tensor>(array)
                            : shared_with<>(array, default_cpu(), Use::output);
    if (!tensor) {
        refuse("an output must be a Tensor, or a writable, aligned and C-contiguous array");
    }
    return *tensor;
}

nb::object export_memory(const Tensor& tensor) {
    return tensor.is_writable() ? exported<>(tensor) : exported<nb::ro>(tensor);
}

std::optional<Scalar> to_scalar(nb::handle number) {
    if (!PyLong_Check(number.ptr()) && !PyFloat_Check(number.ptr())) {
        return std::nullopt;
    }
    if (PyLong_Check(number.ptr())) {
        if (std::int64_t value = 0; nb::try_cast(number, value)) {
            return value;
        }
        if (std::uint64_t value = 0; nb::try_cast(number, value)) {
            return value;
        }
    }
    return static_cast<double>(nb::float_(number));
}

DType to_dtype(nb::handle dtype) {
    const auto name = nb::cast<std::string>(from_package("_dtype", "name_of")(dtype));
    return find_dtype([&](DType own) { return to_string(own) == name; }).value();
}

DTypeObject from_dtype(DType dtype) {
    return nb::borrow<DTypeObject>(from_package("_dtype", "DType")(to_string(dtype)));
}

ShapeTuple to_tuple(std::span<const std::int64_t> values) {
    return nb::tuple(nb::cast(Integers(values.begin(), values.end())));
}

void require_file(const std::filesystem::path& path) {
    from_package("_errors", "require_file")(path);
}

size_t place_of(const std::string& word, const char* parameter,
                std::span<const char* const> words) {
    if (const auto found = std::ranges::find(words, word); found != words.end()) {
        return found - words.begin();
    }
    std::string choices;
    for (const char* choice : words) {
        choices.append(choices.empty() ? "'" : ", '").append(choice).append("'");
    }
    refuse(std::string(parameter) + " must be one of " + choices + ", not '" + word + "'");
}

nb::list names_of(const std::vector<ValueInfo>& values) {
    nb::list names;
    for (const ValueInfo& value : values) {
        names.append(
            nb::steal(PyUnicode_DecodeUTF8(value.name.data(), std::ssize(value.name), "replace")));
    }
    return names;
}

namespace {

nb::object in_order(const Model& model, nb::handle by_place, nb::handle by_name) {
    const bool starts_with_sequence = !model.inputs().empty() && model.inputs()[0].is_sequence;
    const auto is_group = [&](nb::handle value) {
        return (!starts_with_sequence &&
                (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()))) ||
               (!nb::isinstance<Tensor>(value) && nb::hasattr(value, "keys"));
    };
    if (nb::len(by_name) == 0 && (nb::len(by_place) != 1 || !is_group(by_place[0]))) {
        return nb::borrow(by_place);
    }
    return from_package("_arrays", "in_order")(
        names_of(model.inputs()), names_of(model.optional_inputs()), by_place, by_name);
}

}  // namespace

std::vector<AnyValue> to_values(const Model& model, nb::handle by_place, nb::handle by_name) {
    std::vector<AnyValue> values;
    for (const nb::handle given : in_order(model, by_place, by_name)) {
        const size_t i = values.size();
        if (given.is_none()) {
            values.emplace_back();
        } else if (i < model.inputs().size() && model.inputs()[i].is_sequence &&
                   (PyList_Check(given.ptr()) || PyTuple_Check(given.ptr()))) {
            std::vector<Tensor> tensors;
            for (const nb::handle array : given) {
                tensors.push_back(to_tensor(array));
            }
            values.emplace_back(std::move(tensors));
        } else {
            values.emplace_back(to_tensor(given));
        }
    }
    return values;
}

std::vector<Tensor> to_inputs(const Model& model, nb::handle by_place, nb::handle by_name) {
    std::vector<Tensor> inputs;
    for (const nb::handle array : in_order(model, by_place, by_name)) {
        const bool keeps_default = array.is_none() && inputs.size() >= model.inputs().size();
        inputs.push_back(keeps_default ? Tensor() : to_tensor(array));
    }
    return inputs;
}

}  // namespace tandem::python
