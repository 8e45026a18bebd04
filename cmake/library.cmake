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
    target_link_libraries(${name} PRIVATE fmt::fmt TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

if(TANDEM_SHARED)
    tandem_library(tandem SHARED)
    # A struct of options may grow from one minor version to the next.
    set_target_properties(tandem PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    # Its threads and its fork handler outlive a dlclose.
    target_link_options(tandem PRIVATE
        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-z,nodelete)
else()
    tandem_library(tandem STATIC)
    target_link_libraries(tandem INTERFACE $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m>)
endif()
add_library(tandem::tandem ALIAS tandem)

# The same code with its insides in reach, for tests and benchmarks.
tandem_library(tandem_internals STATIC EXCLUDE_FROM_ALL)
target_link_libraries(tandem_internals INTERFACE tandem_check tandem_cpu tandem_cl)
