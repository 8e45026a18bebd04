# The settings of every target of this project.
function(tandem_target name)
    target_compile_features(${name} PUBLIC cxx_std_20)
    set_target_properties(${name} PROPERTIES
        CXX_EXTENSIONS OFF
        CXX_VISIBILITY_PRESET hidden
        VISIBILITY_INLINES_HIDDEN ON
        POSITION_INDEPENDENT_CODE ON)
    # With contraction off, a multiply and an add fuse only where the source says so.
    target_compile_options(${name} PRIVATE
        -Wall -Wextra -Wshadow -ffp-contract=off $<$<BOOL:${TANDEM_WERROR}>:-Werror>)
endfunction()

# One layer of the library, whose folder is its include path.
function(tandem_layer name)
    add_library(${name} OBJECT ${ARGN})
    tandem_target(${name})
    # Drivers and glue gain nothing from -O3 but compile time. The micro-kernels ask for it.
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O2>)
    target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
    set_property(GLOBAL APPEND PROPERTY TANDEM_OBJECTS $<TARGET_OBJECTS:${name}>)
endfunction()

function(tandem_executable name)
    add_executable(${name} ${ARGN})
    tandem_target(${name})
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# Parsing these is a third of the time that most files take. `make lint` does without them, so that
# a missing include is still found.
function(tandem_precompile name)
    target_precompile_headers(${name} PRIVATE
        <algorithm> <cmath> <deque> <filesystem> <functional> <map> <memory> <mutex> <ranges> <set>
        <unordered_map> <variant> <fmt/format.h> <fmt/ranges.h> ${ARGN})
endfunction()
