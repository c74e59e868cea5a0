mxflow_test(passes_test .)
target_compile_definitions(passes_test PRIVATE PASS_FILES="${CMAKE_CURRENT_SOURCE_DIR}")
