# Each dependency comes from the system if it is there, and otherwise from a pinned archive.
include(FetchContent)
if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
endif()

# Fetches github.com/PATH.tar.gz. With HEADERS, it makes a target of that folder and builds nothing.
function(tandem_fetch target name path sha256)
    cmake_parse_arguments(PARSE_ARGV 4 arg "" "HEADERS" "")
    if(TARGET ${target})
        return()
    endif()
    message(STATUS "${name} was not found; fetching it")
    set(no_project "")
    if(arg_HEADERS)
        set(no_project SOURCE_SUBDIR no-project)
    endif()
    FetchContent_Declare(${name} URL https://github.com/${path}.tar.gz URL_HASH SHA256=${sha256} ${no_project})
    # It becomes part of whatever links it, so nothing more has to be found at run time.
    set(BUILD_SHARED_LIBS OFF)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON)
    set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
    FetchContent_MakeAvailable(${name})
    if(arg_HEADERS)
        add_library(${target} INTERFACE IMPORTED GLOBAL)
        target_include_directories(${target} INTERFACE ${${name}_SOURCE_DIR}/${arg_HEADERS})
    endif()
endfunction()

# For header-only packages that some distributions ship with no CMake files.
function(tandem_find_headers target header)
    string(MAKE_C_IDENTIFIER "TANDEM_${header}_DIR" folder)
    find_path(${folder} ${header})
    if(${folder} AND NOT TARGET ${target})
        add_library(${target} INTERFACE IMPORTED)
        target_include_directories(${target} INTERFACE ${${folder}})
    endif()
endfunction()

find_package(Threads REQUIRED)

# A static Tandem is installed with the libraries that were fetched for it.
set(FMT_INSTALL OFF)
if(TANDEM_INSTALL AND NOT TANDEM_SHARED)
    set(FMT_INSTALL ON)
endif()
set(TBB_INSTALL ${FMT_INSTALL})

find_package(fmt 8.1 QUIET)
tandem_fetch(fmt::fmt fmt fmtlib/fmt/archive/12.2.0
    8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0)

find_package(TBB 2021.5 QUIET CONFIG)
set(TBB_TEST OFF)
set(TBB_STRICT OFF)
set(TBBMALLOC_BUILD OFF)
tandem_fetch(TBB::tbb tbb uxlfoundation/oneTBB/archive/refs/tags/v2023.1.0
    191288b52e1e6b17198000b64d77d194bb65e791be46ebc606e9b091781e2070)

# xsimd's package accepts only its own major version, so the lower bound is checked here.
find_package(xsimd QUIET)
if(xsimd_FOUND AND xsimd_VERSION VERSION_GREATER_EQUAL 8.1)
    add_library(tandem::xsimd ALIAS xsimd)
endif()
tandem_fetch(tandem::xsimd xsimd xtensor-stack/xsimd/archive/14.2.0
    21e841ab684b05331e81e7f782431753a029ef7b7d9d6d3ddab837e7782a40ee HEADERS include)

find_package(OpenCLHeaders QUIET)
tandem_find_headers(OpenCL::Headers CL/cl.h)
tandem_fetch(OpenCL::Headers opencl_headers KhronosGroup/OpenCL-Headers/archive/refs/tags/v2023.02.06
    464d1b04a5e185739065b2d86e4cebf02c154c416d63e6067a5060d7c053c79a HEADERS .)

find_package(OpenCLHeadersCpp QUIET)
tandem_find_headers(OpenCL::HeadersCpp CL/opencl.hpp)
tandem_fetch(OpenCL::HeadersCpp opencl_clhpp KhronosGroup/OpenCL-CLHPP/archive/refs/tags/v2023.02.06
    2726106df611fb5cb65503a52df27988d80c0b8844c8f0901c6092ab43701e8c HEADERS include)

tandem_find_headers(tandem::protozero protozero/pbf_reader.hpp)
tandem_fetch(tandem::protozero protozero mapbox/protozero/archive/refs/tags/v1.7.1
    27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99 HEADERS include)

find_package(nlohmann_json 3.10 QUIET)
tandem_fetch(nlohmann_json::nlohmann_json nlohmann_json nlohmann/json/archive/v3.12.0
    4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187 HEADERS include)

if(TANDEM_BUILD_TOOLS OR TANDEM_BUILD_TESTS)
    find_package(PNG REQUIRED)
    find_package(JPEG REQUIRED)
    find_package(CLI11 2.1 QUIET)
    tandem_fetch(CLI11::CLI11 cli11 CLIUtils/CLI11/archive/v2.3.1
        378da73d2d1d9a7b82ad6ed2b5bda3e7bc7093c4034a1d680a2e009eb067e7b2 HEADERS include)
endif()

if(TANDEM_BUILD_TESTS)
    find_package(GTest 1.11 QUIET CONFIG)
    set(INSTALL_GTEST OFF)
    tandem_fetch(GTest::gmock googletest google/googletest/archive/refs/tags/v1.18.0
        6e3191c1455468b3fc35a417fb565c1c5071aee1b7e7f85e30cf48a98d37d8b5)
endif()

if(TANDEM_BUILD_BENCHMARKS)
    find_package(benchmark QUIET)
    set(BENCHMARK_ENABLE_TESTING OFF)
    tandem_fetch(benchmark::benchmark benchmark google/benchmark/archive/v1.9.5
        9631341c82bac4a288bef951f8b26b41f69021794184ece969f8473977eaa340)
endif()
