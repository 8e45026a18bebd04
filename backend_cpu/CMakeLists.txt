set(digest ${CMAKE_CURRENT_BINARY_DIR}/generated/digest.cpp)
file(GLOB_RECURSE packing_sources CONFIGURE_DEPENDS *pp *.h ${PROJECT_SOURCE_DIR}/common/backend/*pp)
add_custom_command(OUTPUT ${digest}
    COMMAND ${CMAKE_COMMAND} "-DSOURCES=${packing_sources}" -DOUTPUT=${digest} -P ${PROJECT_SOURCE_DIR}/cmake/digest.cmake
    DEPENDS ${packing_sources} VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cpp image/*.cpp)
tandem_layer(tandem_cpu ${sources} ${digest})
tandem_unite(tandem_cpu)
# The image drivers have some plain loops of their own.
target_compile_options(tandem_cpu PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
target_link_libraries(tandem_cpu PUBLIC tandem_backend)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
    target_compile_definitions(tandem_cpu PRIVATE TANDEM_PLAIN_THREADS)
endif()

file(GLOB isa_sources CONFIGURE_DEPENDS isa/*.cpp)

# On x86, GCC interleaves independent chains of instructions only when it is asked to.
set_source_files_properties(isa/map.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>;$<$<CXX_COMPILER_ID:GNU>:-fsched-pressure>")

# Clang remarks on loops that sanitizers keep it from vectorising.
set_source_files_properties(isa/image_color.cpp isa/image_filter.cpp isa/image_sample.cpp PROPERTIES
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

# The micro-kernels for one instruction set. They are optimised in every build type, since only
# inlining keeps the standard library's functions from being emitted with these instructions.
function(tandem_isa isa)
    string(TOUPPER ${isa} upper)
    tandem_layer(tandem_${isa} ${isa_sources})
    target_link_libraries(tandem_${isa} PRIVATE tandem_backend tandem::xsimd)
    target_compile_definitions(tandem_${isa} PRIVATE TANDEM_ISA=${isa} TANDEM_ISA_${upper})
    # Nothing reads the floating-point flags, and knowing that lets comparisons vectorise.
    target_compile_options(tandem_${isa} PRIVATE ${ARGN} -O3 -fno-trapping-math)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    tandem_isa(sse2 -msse2)
    tandem_isa(avx2 -mavx2 -mfma -mf16c)
    tandem_isa(avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c)
    # GCC 12 warns about the undefined vectors inside its own AVX-512 intrinsics.
    target_compile_options(tandem_avx512 PRIVATE
        $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    tandem_isa(neon)
else()
    message(FATAL_ERROR "Tandem needs an x86-64 or AArch64 processor, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
