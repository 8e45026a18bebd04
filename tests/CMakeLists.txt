file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
if(WIN32)
    list(FILTER sources EXCLUDE REGEX "process.cpp")
endif()
add_library(tandem_test_support STATIC ${sources})
tandem_target(tandem_test_support)
tandem_unite(tandem_test_support)
target_include_directories(tandem_test_support PUBLIC .)
target_compile_definitions(tandem_test_support PRIVATE TANDEM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(tandem_test_support PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tandem_test_support PUBLIC tandem_selftest tandem_internals GTest::gmock)

file(GLOB sources CONFIGURE_DEPENDS conformance/*.cpp)
tandem_executable(conformance_tests ${sources})
target_link_libraries(conformance_tests PRIVATE tandem_test_support)

tandem_executable(node_tests formats/onnx/node_tests.cpp)
target_link_libraries(node_tests PRIVATE tandem_test_support)

# Most other tests use Linux's signals, limits or linker.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    tandem_executable(unit_tests c/c_test.cpp common/os_test.cpp api/own_memory_test.cpp)
    tandem_unite(unit_tests)
    target_compile_options(unit_tests PRIVATE -O0)
    target_link_libraries(unit_tests PRIVATE tandem_test_support GTest::gmock_main)
    add_test(NAME conformance_cpu COMMAND conformance_tests --gtest_filter=-opencl.* --gtest_brief=1)
    add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
    return()
endif()

# The unit tests are in folders named as those of the sources are.
file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
list(FILTER sources EXCLUDE REGEX "tests/failures/")
tandem_executable(unit_tests ${sources})
tandem_unite(unit_tests)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE tandem_pictures tandem_test_support nlohmann_json::nlohmann_json TBB::tbb GTest::gmock_main)
add_dependencies(unit_tests tandem_cli own_kernel)

tandem_executable(fault_tests faults/fault_tests.cpp)
target_link_libraries(fault_tests PRIVATE tandem_test_support GTest::gmock_main)

add_library(tandem_refusing OBJECT failures/allocations.cpp)
tandem_target(tandem_refusing)
target_include_directories(tandem_refusing PUBLIC .)
target_link_options(tandem_refusing INTERFACE LINKER:--wrap=malloc,--wrap=_Znwm)

file(GLOB sources CONFIGURE_DEPENDS failures/*_test.cpp)
tandem_executable(failure_tests ${sources})
tandem_unite(failure_tests)
target_compile_options(failure_tests PRIVATE -O0)
target_link_libraries(failure_tests PRIVATE tandem_refusing tandem_test_support GTest::gmock_main)

# One program has every fuzz target. Without libFuzzer, it runs the files that it is given.
tandem_executable(fuzz fuzz/targets.cpp fuzz/mutator.cpp)
target_link_libraries(fuzz PRIVATE tandem_refusing tandem_internals tandem::protozero)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
    target_sources(fuzz PRIVATE fuzz/replay.cpp)
endif()

tandem_executable(run_sets formats/onnx/run_sets.cpp)
target_link_libraries(run_sets PRIVATE tandem::tandem fmt::fmt)

# The test driver. Without the real library behind it, it is one that lacks functions.
find_library(TANDEM_REAL_OPENCL libOpenCL.so.1 NO_CACHE)
if(TANDEM_REAL_OPENCL)
    foreach(name fake_opencl partial_opencl)
        add_library(${name} MODULE fake_driver/driver.cpp)
        tandem_target(${name})
        target_link_libraries(${name} PRIVATE OpenCL::Headers ${CMAKE_DL_LIBS})
        set_property(TARGET ${name} PROPERTY LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:unit_tests>)
        add_dependencies(unit_tests ${name})
        add_dependencies(fault_tests ${name})
    endforeach()
    target_link_libraries(fake_opencl PRIVATE -Wl,--no-as-needed ${TANDEM_REAL_OPENCL})

    tandem_executable(tandem_with_fake_clock fake_driver/clock.cpp)
    target_link_libraries(tandem_with_fake_clock PRIVATE tandem_command tandem_selftest tandem_pictures tandem_internals)
    add_dependencies(unit_tests tandem_with_fake_clock)
endif()

# A test may be cut into shards that ctest runs side by side.
function(tandem_test name shards)
    math(EXPR last "${shards} - 1")
    foreach(shard RANGE ${last})
        add_test(NAME ${name}_${shard} COMMAND ${ARGN})
        # Unless it is told not to, PoCL compiles a kernel again for each local size.
        set_property(TEST ${name}_${shard} PROPERTY ENVIRONMENT
            GTEST_TOTAL_SHARDS=${shards} GTEST_SHARD_INDEX=${shard} POCL_WORK_GROUP_SPECIALIZATION=0
            TANDEM_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
    endforeach()
endfunction()

tandem_test(conformance_opencl 4 conformance_tests --gtest_filter=opencl.*)
tandem_test(conformance_cpu 2 conformance_tests --gtest_filter=-opencl.*)
tandem_test(unit 2 unit_tests)
tandem_test(faults 1 fault_tests)
tandem_test(failures 1 failure_tests)
file(GLOB findings CONFIGURE_DEPENDS fuzz/found/*.onnx)
add_test(NAME fuzz_findings COMMAND ${CMAKE_COMMAND} -E env TANDEM_FUZZ=onnx $<TARGET_FILE:fuzz> ${findings})
add_test(NAME random_models COMMAND tandem_cli selftest --device cpu --filter random --random 300)
tandem_test(onnx_opencl 2 node_tests --gtest_filter=opencl.* --gtest_brief=1)
tandem_test(onnx_cpu 1 node_tests --gtest_filter=cpu.* --gtest_brief=1)
set_property(TEST onnx_opencl_0 onnx_opencl_1 onnx_cpu_0 PROPERTY SKIP_RETURN_CODE 77)

if(TARGET tandem_avx2)
    add_test(NAME symbols COMMAND_EXPAND_LISTS
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/backend_cpu/check_symbols $<TARGET_FILE:tandem>
                $<TARGET_OBJECTS:tandem_avx2> $<TARGET_OBJECTS:tandem_avx512>)

    # An emulated processor with nothing after SSE2 stops at any newer instruction.
    find_program(TANDEM_QEMU qemu-x86_64)
    tandem_test(old_processor 1 ${TANDEM_QEMU} -cpu Opteron_G1 $<TARGET_FILE:conformance_tests>
        --gtest_filter=sse2.gelu:sse2.cast_from_f32:sse2.*epilogues:sse2.ragged*:sse2.pool_1d:sse2.softmax_axes)
    if(NOT TANDEM_QEMU)
        set_property(TEST old_processor_0 PROPERTY DISABLED ON)
    endif()
endif()
