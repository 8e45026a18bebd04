find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN tandem ${sources})
tandem_target(_core)
tandem_unite(_core)
target_compile_options(_core PRIVATE -O1)
target_compile_definitions(_core PRIVATE TANDEM_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE tandem::tandem)
# Another copy of Tandem or of its dependencies may be in the same process.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
    install(TARGETS _core DESTINATION tandem COMPONENT python)
    install(TARGETS tandem_cli DESTINATION tandem/bin COMPONENT python)
else()
    # The package as the wheel has it, for PYTHONPATH.
    set(package ${CMAKE_CURRENT_BINARY_DIR}/tandem)
    set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
    file(MAKE_DIRECTORY ${package})
    file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tandem tandem/*.py* tandem/py.typed)
    foreach(name IN LISTS names)
        file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tandem/${name} ${package}/${name} SYMBOLIC)
    endforeach()
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)
endif()
