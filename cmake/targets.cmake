# The settings of every target of this project.
function(tandem_target name)
    target_compile_features(${name} PUBLIC cxx_std_20)
    set_target_properties(${name} PROPERTIES
        CXX_EXTENSIONS OFF
        CXX_VISIBILITY_PRESET hidden
        VISIBILITY_INLINES_HIDDEN ON
        POSITION_INDEPENDENT_CODE ON)
    # A parent project's fast math would drop the tests for NaN. With contraction off, a multiply and
    # an add fuse only where the source says so.
    target_compile_options(${name} PRIVATE
        -Wall -Wextra -Wshadow -fno-fast-math -ffp-contract=off $<$<BOOL:${TANDEM_WERROR}>:-Werror>)
    if(WIN32)
        target_compile_definitions(${name} PRIVATE NOMINMAX _CRT_SECURE_NO_WARNINGS)
    endif()
    if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
        # GCC spills AVX registers as if it had aligned the stack for them, which here it has not.
        target_compile_options(${name} PRIVATE -Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
    endif()
endfunction()

# One layer of the library. Its folder is its include path, so it sees only its own headers and those
# of the layers that it links.
function(tandem_layer name)
    add_library(${name} OBJECT ${ARGN})
    tandem_target(${name})
    # Drivers and glue gain nothing from -O3 but compile time. The micro-kernels ask for it.
    # A parent project with no build type still gets a fast library.
    target_compile_options(${name} PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O2>)
    target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
    if(WIN32 AND TANDEM_SHARED)
        target_compile_definitions(${name} PRIVATE TANDEM_BUILDING_DLL)
    endif()
    set_property(GLOBAL APPEND PROPERTY TANDEM_OBJECTS $<TARGET_OBJECTS:${name}>)
endfunction()

# A shared library or module that exports only what a version script lists, where there are such.
# Its threads and its fork handler outlive a dlclose.
function(tandem_exports name script)
    if(NOT WIN32 AND NOT APPLE)
        target_link_options(${name} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete)
    endif()
endfunction()

function(tandem_executable name)
    add_executable(${name} ${ARGN})
    tandem_target(${name})
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# Compiles each folder's sources as one, which takes a fraction of the time for the compiler and for
# clang-tidy. So the names in a folder's unnamed namespaces must differ.
function(tandem_unite name)
    if(NOT TANDEM_UNITY)
        return()
    endif()
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${name} SOURCES)
    foreach(source IN LISTS sources)
        get_filename_component(folder ${source} DIRECTORY)
        get_filename_component(folder "${folder}" NAME)
        set_property(SOURCE ${source} PROPERTY UNITY_GROUP "${folder}")
    endforeach()
endfunction()

# A layer of all the sources in and below this folder, on top of the layers that are named.
function(tandem_folder_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    tandem_layer(${name} ${sources})
    tandem_unite(${name})
    target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()
