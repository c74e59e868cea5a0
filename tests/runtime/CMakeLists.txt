add_subdirectory(reference)
mxflow_test(engine_test engine+passes)
target_compile_definitions(engine_test PRIVATE PASS_FILES="${CMAKE_CURRENT_SOURCE_DIR}/passes")
target_link_libraries(engine_test PRIVATE mxflow_test_heap)
mxflow_test(devices_test devices)
target_compile_definitions(devices_test PRIVATE OPENCL_KERNELS="${PROJECT_SOURCE_DIR}/runtime/devices/gpu/opencl/kernels")

# PoCL hides races and accesses out of bounds. Oclgrind prints them, and still exits with 0.
if(NOT MXFLOW_SANITIZE)
  set(checked ${OCLGRIND} --data-races --uniform-writes --check-api $<TARGET_FILE:devices_test>)
  add_test(NAME oclgrind COMMAND ${checked} --gtest_brief=1 --gtest_filter=*opencl_as*:OpenCl.Every*)
  set_tests_properties(oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION "Invalid|data race|divergence|Oclgrind - |OCLGRIND")
  add_test(NAME oclgrind_sees_faults COMMAND ${checked} --gtest_also_run_disabled_tests --gtest_filter=Oclgrind.*)
  set_tests_properties(oclgrind_sees_faults PROPERTIES PASS_REGULAR_EXPRESSION
                       "data race.*Invalid write;Invalid write.*data race")
endif()

add_library(mock_driver MODULE mxa/mock/mock_driver.cpp)
target_include_directories(mock_driver PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/dfp-format/include)
set_target_properties(mock_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
mxflow_test(mxa_test mxa)
add_dependencies(mxa_test mock_driver mxflow_virtual_driver)
add_subdirectory(api)
