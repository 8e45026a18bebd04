# The plugin for ONNX Runtime. It has only Tandem's public API, and links nothing of ONNX Runtime's.
# LICENSE.onnxruntime covers the inline code of that project's headers, and is installed with the plugin.
include(${PROJECT_SOURCE_DIR}/cmake/onnxruntime.cmake)
if(NOT TANDEM_ORT_HEADERS)
    message(WARNING "ONNX Runtime's headers could not be had, so its execution provider is left out. "
        "Name their folder with TANDEM_ORT_HEADERS, or turn TANDEM_BUILD_ORT off.")
    return()
endif()

add_library(tandem_ort_headers INTERFACE)
target_include_directories(tandem_ort_headers SYSTEM INTERFACE ${TANDEM_ORT_HEADERS})
if(MINGW)
    # An annotation that MinGW lacks.
    target_compile_definitions(tandem_ort_headers INTERFACE _Frees_ptr_opt_=)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tandem_ort MODULE ${sources})
add_library(tandem::ort ALIAS tandem_ort)
tandem_target(tandem_ort)
tandem_unite(tandem_ort)
tandem_exports(tandem_ort ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET tandem_ort PROPERTY EXPORT_NAME ort)
if(WIN32 AND CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    set_property(TARGET tandem_ort PROPERTY LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
target_compile_options(tandem_ort PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(tandem_ort PRIVATE TANDEM_VERSION="${PROJECT_VERSION}")
target_link_libraries(tandem_ort PRIVATE tandem::tandem tandem_ort_headers tandem::protozero)
