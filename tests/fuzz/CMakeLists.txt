set(driver ${PROJECT_SOURCE_DIR}/runtime/virtual-driver)
add_library(mxflow_fuzz_targets STATIC targets.cpp mutation.cpp onnx_mutation.cpp ${driver}/pipeline.cpp)
target_link_libraries(mxflow_fuzz_targets PUBLIC mxflow_test_support mxflow_inputs onnx_proto)
add_dependencies(mxflow_fuzz_targets mxflow_virtual_driver)

add_executable(fuzz_test replay_test.cpp ../compiler/importer/onnx_model.cpp)
mxflow_add_test(fuzz_test)
target_link_libraries(fuzz_test PRIVATE mxflow_fuzz_targets)
set_property(SOURCE replay_test.cpp PROPERTY COMPILE_DEFINITIONS FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

# It compiles everywhere, so that it is linted, but only Clang has the library to link it with.
add_library(mxflow_fuzz_entry OBJECT libfuzzer.cpp)
target_link_libraries(mxflow_fuzz_entry PUBLIC mxflow_fuzz_targets)
if(MXFLOW_SANITIZE MATCHES fuzzer)
  add_executable(mxflow_fuzz)
  target_link_libraries(mxflow_fuzz PRIVATE mxflow_fuzz_entry)
  target_link_options(mxflow_fuzz PRIVATE -fsanitize=fuzzer)
endif()
