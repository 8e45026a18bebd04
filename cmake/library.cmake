# Joins the layers into one library.
get_property(objects GLOBAL PROPERTY TANDEM_OBJECTS)
function(tandem_library name)
    add_library(${name} ${ARGN} ${objects})
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_compile_features(${name} PUBLIC cxx_std_20)
    target_include_directories(${name} PUBLIC
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${name} PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
    if(name STREQUAL "tandem" AND TARGET tandem_tbb)
        target_sources(${name} PRIVATE $<TARGET_OBJECTS:tandem_tbb_loader>)
        add_dependencies(${name} tandem_tbb)
    else()
        target_sources(${name} PRIVATE $<TARGET_OBJECTS:tandem_tbb_linked>)
        target_link_libraries(${name} PRIVATE TBB::tbb)
    endif()
endfunction()

if(TANDEM_SHARED)
    tandem_library(tandem SHARED)
    # A struct of options may grow from one minor version to the next.
    set_target_properties(tandem PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    tandem_exports(tandem ${PROJECT_SOURCE_DIR}/cmake/exports.map)
else()
    tandem_library(tandem STATIC)
    target_link_libraries(tandem INTERFACE $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m>)
endif()
add_library(tandem::tandem ALIAS tandem)

# The same code with its insides in reach, for tests and benchmarks.
tandem_library(tandem_internals STATIC EXCLUDE_FROM_ALL)
target_link_libraries(tandem_internals INTERFACE tandem_check tandem_cpu tandem_cl)
