file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "api/(device|opencl)\\.cpp$")
tandem_layer(tandem_api ${sources})
tandem_unite(tandem_api)
target_include_directories(tandem_api PUBLIC include)
target_link_libraries(tandem_api PUBLIC tandem_backend)

# Only device.cpp sees both backends, and opencl.cpp the one whose handles it gives out.
tandem_layer(tandem_devices device.cpp opencl.cpp)
target_link_libraries(tandem_devices PRIVATE tandem_api tandem_cpu tandem_cl)
