// Makes a Python function of a C++ operator. Its tensors may be given as any arrays, which go to
// the device of the first that is a Tensor already.
#pragma once

#include <tuple>

#include "bindings.hpp"

namespace tandem::python {

/// The Python argument for a C++ parameter, and the way from one to the other.
template <class Parameter>
struct Argument {
    using Type = Parameter;
    static Parameter convert(const Type& value, const Device&) { return value; }
};

template <>
struct Argument<Tensor> {
    using Type = ArrayLike;
    static Tensor convert(const Type& array, const Device& device) {
        if (is_cpu(device) || nb::isinstance<Tensor>(array)) {
            return to_tensor(array, device);
        }
        const Tensor host = to_tensor(array);
        return unlocked([&] { return host.to(device); });
    }
};

template <>
struct Argument<Operand> {
    using Type = ArrayLike;
    static Operand convert(const Type& value, const Device& device) {
        const std::optional<Scalar> number = to_scalar(value);
        return number ? Operand(*number) : Argument<Tensor>::convert(value, device);
    }
};

template <>
struct Argument<std::optional<Tensor>> {
    using Type = std::optional<ArrayLike>;
    static std::optional<Tensor> convert(const Type& array, const Device& device) {
        return array ? std::optional(Argument<Tensor>::convert(*array, device)) : std::nullopt;
    }
};

template <>
struct Argument<std::vector<Tensor>> {
    using Type = std::vector<ArrayLike>;
    static std::vector<Tensor> convert(const Type& arrays, const Device& device) {
        std::vector<Tensor> tensors;
        for (const ArrayLike& array : arrays) {
            tensors.push_back(Argument<Tensor>::convert(array, device));
        }
        return tensors;
    }
};

template <>
struct Argument<Scalar> {
    using Type = Number;
    static Scalar convert(const Type& number, const Device&) {
        // An array of one element gives an int or a float, as its type says.
        const nb::object value =
            nb::hasattr(number, "item") ? number.attr("item")() : nb::object(number);
        return *to_scalar(PyLong_Check(value.ptr()) ? value : nb::float_(value));
    }
};

template <>
struct Argument<DType> {
    using Type = DTypeLike;
    static DType convert(const Type& dtype, const Device&) { return to_dtype(dtype); }
};

template <>
struct Argument<Shape> {
    using Type = Integers;
    static Shape convert(const Type& extents, const Device&) { return extents; }
};

/// The device of the first Tensor within an argument, or null.
template <class Value>
const Device* device_in(const Value& value) {
    if constexpr (std::is_same_v<Value, ArrayLike>) {
        return nb::isinstance<Tensor>(value) ? &nb::cast<const Tensor&>(value).device() : nullptr;
    } else if constexpr (std::is_same_v<Value, std::optional<ArrayLike>>) {
        return value ? device_in(*value) : nullptr;
    } else if constexpr (std::is_same_v<Value, std::vector<ArrayLike>>) {
        for (const ArrayLike& array : value) {
            if (const Device* device = device_in(array)) {
                return device;
            }
        }
    }
    return nullptr;
}

/// Operators with one signature share the code that is made for this.
template <class Result, class... Parameters>
auto operator_of(Result (*function)(Parameters...)) {
    return [function](const typename Argument<std::decay_t<Parameters>>::Type&... arguments) {
        const Device* device = nullptr;
        ((device = device != nullptr ? device : device_in(arguments)), ...);
        const Device& target = device != nullptr ? *device : default_cpu();
        const std::tuple<std::decay_t<Parameters>...> converted{
            Argument<std::decay_t<Parameters>>::convert(arguments, target)...};
        return unlocked([&] { return std::apply(function, converted); });
    };
}

template <class Function, class... Extras>
void define(nb::module_& module, const char* name, Function function, const Extras&... extras) {
    module.def(name, operator_of(+function), extras...);
}

// Short names for the parameters of the functions that spell out a struct of options.
using In = const Tensor&;
using Maybe = const std::optional<Tensor>&;
using List = const Integers&;
using Word = const std::string&;

inline Layout layout_of(Word word) {
    static constexpr const char* words[] = {"channels_first", "channels_last"};
    return choose<Layout>(word, "layout", words);
}

void bind_elementwise(nb::module_& module);
void bind_layers(nb::module_& module);

}  // namespace tandem::python
