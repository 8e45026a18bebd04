cmake_minimum_required(VERSION 3.22)
project(tandem VERSION 0.1.0 LANGUAGES C CXX)

option(TANDEM_BUILD_TOOLS "Build the tandem command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(TANDEM_BUILD_TESTS "Build the tests" OFF)
option(TANDEM_BUILD_BENCHMARKS "Build the kernel benchmarks" OFF)
option(TANDEM_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    find_program(TANDEM_CCACHE ccache)
    if(TANDEM_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
        # Without this setting, ccache passes over every file that has a precompiled header.
        set(CMAKE_CXX_COMPILER_LAUNCHER
            env CCACHE_SLOPPINESS=pch_defines,time_macros ${TANDEM_CCACHE})
    endif()
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# A layer sees only the headers of the layers that it links, so includes point one way.
add_subdirectory(common)
add_subdirectory(backend_cpu)
add_subdirectory(backend_cl)
add_subdirectory(api)

if(TANDEM_BUILD_TOOLS OR TANDEM_BUILD_TESTS)
    add_subdirectory(selftest)
    add_subdirectory(cli)
    add_subdirectory(examples)
endif()
if(TANDEM_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(TANDEM_BUILD_BENCHMARKS)
    add_subdirectory(bench)
endif()
