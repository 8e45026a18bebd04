tandem_executable(classify classify.cpp resnet.cpp)
target_link_libraries(classify PRIVATE tandem_pictures fmt::fmt)

tandem_executable(own_kernel own_kernel.cpp)
target_link_libraries(own_kernel PRIVATE tandem::tandem OpenCL::Headers)
