# Every OpenCL function that Tandem or its use of CLHPP calls. This one list makes CLSymbols' table,
# the forwarders, and the macros that send CLHPP to them. A function left out fails to link.
set(functions
    clBuildProgram clCreateBuffer clCreateCommandQueue clCreateContext clCreateImage clCreateKernel
    clCreateProgramWithBinary clCreateProgramWithSource clEnqueueCopyBufferToImage clEnqueueMapBuffer
    clEnqueueMarkerWithWaitList clEnqueueNDRangeKernel
    clEnqueueReadBuffer clEnqueueUnmapMemObject clEnqueueWriteBuffer clFinish clFlush
    clGetCommandQueueInfo clGetDeviceIDs clGetDeviceInfo clGetEventInfo
    clGetEventProfilingInfo clGetKernelWorkGroupInfo clGetMemObjectInfo clGetPlatformIDs
    clGetPlatformInfo clGetProgramBuildInfo clGetProgramInfo clReleaseCommandQueue clReleaseContext
    clReleaseDevice clReleaseEvent clReleaseKernel clReleaseMemObject clReleaseProgram
    clRetainCommandQueue clRetainContext clRetainDevice clRetainEvent clRetainKernel
    clRetainMemObject clRetainProgram clSetKernelArg clSetKernelExecInfo clWaitForEvents)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
list(TRANSFORM functions REPLACE ".+" "X(\\0)" OUTPUT_VARIABLE entries)
list(TRANSFORM functions REPLACE ".+" "#define \\0 tandem_\\0" OUTPUT_VARIABLE redirects)
list(JOIN entries " " entries)
list(JOIN redirects "\n" redirects)
file(CONFIGURE OUTPUT ${generated}/cl_functions.hpp CONTENT "#define TANDEM_CL_FUNCTIONS(X) ${entries}\n")
file(CONFIGURE OUTPUT ${generated}/cl_redirects.hpp CONTENT "${redirects}\n")

file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
add_custom_command(
    OUTPUT ${generated}/embedded.cpp
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/kernels -DOUTPUT=${generated}/embedded.cpp
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${kernels} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tandem_layer(tandem_cl ${sources} ${generated}/embedded.cpp)
tandem_unite(tandem_cl)
target_include_directories(tandem_cl PUBLIC ${generated})
target_link_libraries(tandem_cl PUBLIC tandem_backend OpenCL::Headers OpenCL::HeadersCpp
    PRIVATE nlohmann_json::nlohmann_json)
# CLHPP keeps OpenCL's aligned scalar types in templates, which GCC remarks on.
target_compile_options(tandem_cl PUBLIC -Wno-ignored-attributes)
