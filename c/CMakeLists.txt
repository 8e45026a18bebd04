tandem_folder_layer(tandem_c tandem_support)
target_include_directories(tandem_c PRIVATE ${PROJECT_SOURCE_DIR}/api/include)
target_compile_definitions(tandem_c PRIVATE TANDEM_VERSION="${PROJECT_VERSION}")
