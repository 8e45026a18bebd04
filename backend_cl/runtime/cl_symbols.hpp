#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/opencl.h>

#include <array>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "cl_functions.hpp"

namespace tandem::opencl {

/// The OpenCL library, opened once on first use and never closed.
class CLSymbols {
public:
#define TANDEM_ENUMERATOR(name) name##_index,
    enum Function { TANDEM_CL_FUNCTIONS(TANDEM_ENUMERATOR) function_count };
#undef TANDEM_ENUMERATOR

    static const CLSymbols& get();

    /// Whether this process was forked from one that used OpenCL. A driver's threads do not
    /// survive that, so it must not be called.
    static bool are_inherited();

    /// The library's name, or nothing if none could be opened.
    const std::string& library() const { return library_; }

    /// Each library that could not be opened, with the reason.
    const std::vector<std::string>& failures() const { return failures_; }

    /// The functions of OpenCL 1.2 that the library lacks.
    std::vector<std::string> missing() const;

    void* address(Function function) const { return addresses_[function]; }

private:
    CLSymbols();

    std::string library_;
    std::vector<std::string> failures_;
    std::array<void*, function_count> addresses_{};
};

inline constexpr const char* inherited_note =
    "OpenCL cannot be used after a fork from a process that has used it; fork before opening a "
    "device, or start the child without fork";

template <CLSymbols::Function function, class Signature>
struct Forwarder;

/// Calls the library's function. A missing or inherited one fails with CL_OUT_OF_RESOURCES.
template <CLSymbols::Function function, class Result, class... Parameters>
struct Forwarder<function, Result(Parameters...)> {
    static Result call(Parameters... arguments) {
        if (void* address =
                CLSymbols::are_inherited() ? nullptr : CLSymbols::get().address(function)) {
            return reinterpret_cast<Result (*)(Parameters...)>(address)(arguments...);
        }
        if constexpr (std::is_pointer_v<Result>) {
            if (cl_int* status = std::get<sizeof...(Parameters) - 1>(std::tie(arguments...))) {
                *status = CL_OUT_OF_RESOURCES;
            }
            return nullptr;
        } else {
            return CL_OUT_OF_RESOURCES;
        }
    }
};

}  // namespace tandem::opencl

// CLHPP calls these in the global namespace, once cl_redirects.hpp has renamed its calls.
#define TANDEM_FORWARDER(name)             \
    inline constexpr auto& tandem_##name = \
        tandem::opencl::Forwarder<tandem::opencl::CLSymbols::name##_index, decltype(name)>::call;
TANDEM_CL_FUNCTIONS(TANDEM_FORWARDER)
#undef TANDEM_FORWARDER
