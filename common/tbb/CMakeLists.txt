# The two ways to reach oneTBB, which support/tbb_calls.hpp explains. A library takes one of them.
function(tandem_tbb_target name)
    add_library(${name} ${ARGN})
    tandem_target(${name})
    target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:tandem_support,INTERFACE_INCLUDE_DIRECTORIES>)
endfunction()

tandem_tbb_target(tandem_tbb_linked OBJECT calls.cpp)
target_link_libraries(tandem_tbb_linked PRIVATE TBB::tbb)

# A oneTBB that was fetched is static, and so is hidden in the library already. Within another
# project, the choice of oneTBB is that project's.
get_target_property(kind TBB::tbb TYPE)
if(NOT (TANDEM_SHARED AND PROJECT_IS_TOP_LEVEL AND kind STREQUAL SHARED_LIBRARY AND CMAKE_SYSTEM_NAME STREQUAL Linux))
    return()
endif()
find_program(TANDEM_PATCHELF patchelf)
if(NOT TANDEM_PATCHELF)
    message(STATUS "patchelf was not found, so Tandem links oneTBB, and no newer one can load beside it")
    return()
endif()

set(folder tandem-${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(copy ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder}/libtandem_onetbb.so)
add_custom_command(OUTPUT ${copy}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder}
    COMMAND ${TANDEM_PATCHELF} --set-soname libtandem_onetbb.so --output ${copy} $<TARGET_FILE:TBB::tbb>
    DEPENDS $<TARGET_FILE:TBB::tbb> VERBATIM)

tandem_tbb_target(tandem_tbb MODULE calls.cpp ${copy})
target_compile_definitions(tandem_tbb PRIVATE TANDEM_TBB_MODULE)
target_link_libraries(tandem_tbb PRIVATE $<BUILD_INTERFACE:${copy}>)
target_include_directories(tandem_tbb SYSTEM PRIVATE $<TARGET_PROPERTY:TBB::tbb,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(tandem_tbb PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder}>
    INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

tandem_tbb_target(tandem_tbb_loader OBJECT module_loader.cpp)
target_compile_definitions(tandem_tbb_loader PRIVATE TANDEM_TBB_MODULE="${folder}/libtandem_tbb.so")
target_link_libraries(tandem_tbb_loader PRIVATE fmt::fmt)

if(TANDEM_INSTALL)
    install(TARGETS tandem_tbb DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder})
    install(FILES ${copy} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder})
    install(FILES /usr/share/doc/libtbb-dev/copyright TYPE DOC RENAME onetbb-copyright OPTIONAL)
endif()
