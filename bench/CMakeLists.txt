tandem_executable(kernel_benchmarks kernels.cpp fma_peak.cpp)
set_source_files_properties(fma_peak.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
target_link_libraries(kernel_benchmarks PRIVATE tandem::tandem benchmark::benchmark Threads::Threads)

tandem_executable(tuned_plans tuned_plans.cpp)
target_link_libraries(tuned_plans PRIVATE tandem::tandem)

tandem_executable(lengths lengths.cpp)
target_link_libraries(lengths PRIVATE tandem::tandem fmt::fmt)

tandem_executable(checking checking.cpp)
target_link_libraries(checking PRIVATE tandem::tandem fmt::fmt)

foreach(name variants plan_costs)
    tandem_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE tandem_internals)
endforeach()

find_package(CLBlast QUIET)
find_library(TANDEM_REAL_OPENCL libOpenCL.so.1 NO_CACHE)
if(CLBlast_FOUND AND TANDEM_REAL_OPENCL)
    tandem_executable(clblast_matmul clblast_matmul.cpp)
    target_link_libraries(clblast_matmul PRIVATE tandem::tandem OpenCL::Headers clblast fmt::fmt)
endif()

find_library(TANDEM_ONEDNN dnnl)
find_library(TANDEM_OPENBLAS openblas)
find_path(TANDEM_ONEDNN_HEADERS oneapi/dnnl/dnnl.hpp)
if(TANDEM_ONEDNN AND TANDEM_OPENBLAS AND TANDEM_ONEDNN_HEADERS)
    tandem_executable(blas_matmul blas_matmul.cpp)
    target_include_directories(blas_matmul SYSTEM PRIVATE ${TANDEM_ONEDNN_HEADERS})
    target_link_libraries(blas_matmul PRIVATE tandem::tandem ${TANDEM_ONEDNN} ${TANDEM_OPENBLAS} fmt::fmt)
endif()
