file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "api/(device|opencl)\\.cpp$")
tandem_layer(tandem_api ${sources})
tandem_precompile(tandem_api)
target_include_directories(tandem_api PUBLIC include)
target_link_libraries(tandem_api PUBLIC tandem_common PRIVATE tandem::protozero nlohmann_json::nlohmann_json)

# Only device.cpp sees both backends, and opencl.cpp the one whose handles it gives out.
tandem_layer(tandem_devices device.cpp opencl.cpp)
target_link_libraries(tandem_devices PRIVATE tandem_api tandem_cpu tandem_cl)

get_property(objects GLOBAL PROPERTY TANDEM_OBJECTS)
function(tandem_library name)
    add_library(${name} ${ARGN} ${objects})
    target_compile_features(${name} PUBLIC cxx_std_20)
    target_include_directories(${name} PUBLIC include ${PROJECT_SOURCE_DIR}/common/include)
    target_link_libraries(${name} PRIVATE fmt::fmt TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

tandem_library(tandem)
add_library(tandem::tandem ALIAS tandem)

# The same code with its insides in reach, for tests and benchmarks.
tandem_library(tandem_internals STATIC EXCLUDE_FROM_ALL)
target_link_libraries(tandem_internals INTERFACE tandem_api tandem_cpu tandem_cl)
