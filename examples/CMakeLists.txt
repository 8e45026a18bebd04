tandem_executable(classify classify.cpp resnet.cpp)
target_link_libraries(classify PRIVATE tandem_pictures fmt::fmt)
