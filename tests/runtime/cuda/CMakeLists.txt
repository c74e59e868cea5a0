# The CUDA library against NVIDIA's headers and compiler, and the device's tests on doubles of NVIDIA's libraries.
add_subdirectory(doubles)

mxflow_test(cuda_test .)
target_include_directories(cuda_test SYSTEM PRIVATE ${MXFLOW_CUDA_TOOLKIT}/include)
target_compile_definitions(cuda_test PRIVATE CUDA_TOOLKIT="${MXFLOW_CUDA_TOOLKIT}")
target_link_libraries(cuda_test PRIVATE mxflow_cuda_objects)
add_dependencies(cuda_test cuda_doubles mxflow_cuda)

set(on_doubles MXFLOW_TEST_CUDA=1 MXFLOW_CUDA_LIBRARIES=${PROJECT_BINARY_DIR}/tests/cuda-doubles)
add_test(NAME cuda_on_doubles COMMAND devices_test --gtest_brief=1 --gtest_filter=*cuda*)
set_tests_properties(cuda_on_doubles PROPERTIES ENVIRONMENT "${on_doubles}")
