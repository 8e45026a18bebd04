foreach(name digit eager traced)
    tandem_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE tandem::tandem)
endforeach()

tandem_executable(digit_c digit.c)
target_link_libraries(digit_c PRIVATE tandem::tandem)

tandem_executable(classify classify.cpp resnet.cpp)
target_link_libraries(classify PRIVATE tandem_pictures tandem::tandem fmt::fmt)

tandem_executable(own_kernel own_kernel.cpp)
target_link_libraries(own_kernel PRIVATE tandem::tandem OpenCL::Headers)

# ONNX Runtime's wheel has its library, which the test of this example links it with.
if(TARGET tandem_ort)
    add_library(with_onnxruntime OBJECT with_onnxruntime.cpp)
    tandem_target(with_onnxruntime)
    target_compile_options(with_onnxruntime PRIVATE -O0)
    target_link_libraries(with_onnxruntime PRIVATE tandem_ort_headers)
endif()

if(TARGET GTest::gtest_main)
    tandem_executable(cross_check_test cross_check_test.cpp)
    target_compile_definitions(cross_check_test PRIVATE MODEL_FILE="${CMAKE_CURRENT_SOURCE_DIR}/data/digits.onnx")
    target_link_libraries(cross_check_test PRIVATE tandem::tandem GTest::gtest_main)
endif()
