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

    /// Why the library must not be called any more, or null. A driver's threads do not survive a
    /// fork, and its state does not survive the process's exit handlers.
    static const char* closure();
    static void close_for_exit();

    /// The library's name, or nothing if none could be opened.
    const std::string& library() const { return library_; }

    /// Each library that could not be opened, with the reason.
    const std::vector<std::string>& failures() const { return failures_; }

    /// The functions of OpenCL 1.2 that the library lacks.
    std::vector<std::string> missing() const;

    void* address(Function function) const { return addresses_[function]; }

    /// Lets a test come between Tandem and the library.
    void replace(Function function, void* address) const { addresses_[function] = address; }

private:
    CLSymbols();

    std::string library_;
    std::vector<std::string> failures_;
    mutable std::array<void*, function_count> addresses_{};
};

template <CLSymbols::Function function, class Signature>
struct Forwarder;

/// Calls the library's function. One that is missing or closed fails with CL_OUT_OF_RESOURCES.
template <CLSymbols::Function function, class Result, class... Parameters>
struct Forwarder<function, Result(Parameters...)> {
    static Result call(Parameters... arguments) {
        if (void* address =
                CLSymbols::closure() != nullptr ? nullptr : CLSymbols::get().address(function)) {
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
