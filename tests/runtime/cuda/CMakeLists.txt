# The CUDA library against NVIDIA's headers and compiler, and the device's tests on doubles of NVIDIA's libraries.
add_subdirectory(doubles)

mxflow_test(cuda_test .)
target_include_directories(cuda_test SYSTEM PRIVATE ${MXFLOW_CUDA_TOOLKIT}/include)
target_link_libraries(cuda_test PRIVATE mxflow_cuda_objects)
add_dependencies(cuda_test cuda_doubles mxflow_cuda)

# The real NVRTC and cuDNN need a process of their own, since they must not meet the driver's double.
add_library(loading_driver SHARED real/driver/loading_driver.cpp)
set_target_properties(loading_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda-loading-driver)
mxflow_test(cuda_real_test real)
target_include_directories(cuda_real_test SYSTEM PRIVATE ${MXFLOW_CUDA_TOOLKIT}/include)
target_compile_definitions(cuda_real_test PRIVATE CUDA_TOOLKIT="${MXFLOW_CUDA_TOOLKIT}"
                           LOADING_DRIVER="$<TARGET_FILE:loading_driver>")
target_link_libraries(cuda_real_test PRIVATE mxflow_cuda_objects)
add_dependencies(cuda_real_test loading_driver)

set(on_doubles MXFLOW_TEST_CUDA=1 MXFLOW_CUDA_LIBRARIES=${PROJECT_BINARY_DIR}/tests/cuda-doubles)
add_test(NAME cuda_on_doubles COMMAND devices_test --gtest_brief=1 --gtest_filter=*cuda*)
set_tests_properties(cuda_on_doubles PROPERTIES ENVIRONMENT "${on_doubles}")
add_test(NAME cuda_states_on_doubles COMMAND engine_test --gtest_brief=1 --gtest_filter=State.*)
set_tests_properties(cuda_states_on_doubles PROPERTIES ENVIRONMENT "${on_doubles}")
