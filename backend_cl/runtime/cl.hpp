// OpenCL-CLHPP over the library that CLSymbols opens.
#pragma once

#include <string_view>

#include "runtime/cl_symbols.hpp"

// From here on, clCreateBuffer and the rest name the forwarders.
#include "cl_redirects.hpp"

// CLHPP gets a namespace of its own, so that a program that links Tandem statically keeps its own
// copy, bound to its own OpenCL library.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define cl tandem_clhpp
#include <CL/opencl.hpp>
#undef cl

namespace tandem::opencl {

namespace cl = ::tandem_clhpp;

/// "CL_OUT_OF_RESOURCES (-5)"
std::string describe_status(cl_int status);

/// Throws unless the status is success. `action` completes "OpenCL could not ...".
void check(cl_int status, std::string_view action);

/// One fact about an object.
template <class Value, class Object>
Value ask(const Object& object, cl_uint name) {
    Value value{};
    check(object.getInfo(name, &value),
          std::is_same_v<Object, cl::Device> ? "describe a device" : "describe a handle");
    return value;
}

cl::Platform platform_of(cl_device_id device);

/// Retains a device. CLHPP's constructor alone reads past an empty string if the driver fails.
cl::Device device_from(cl_device_id id);

}  // namespace tandem::opencl
