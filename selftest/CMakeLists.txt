# The conformance cases and their oracles, which use the public API alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tandem_selftest STATIC ${sources})
tandem_target(tandem_selftest)
tandem_unite(tandem_selftest)
target_include_directories(tandem_selftest PUBLIC . $<TARGET_PROPERTY:tandem,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(tandem_selftest PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tandem_selftest PRIVATE fmt::fmt tandem::protozero)
set_source_files_properties(suites.cpp random_models.cpp PROPERTIES
    COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
