add_subdirectory(support)
add_subdirectory(ir)
add_subdirectory(backend)
add_subdirectory(tbb)
