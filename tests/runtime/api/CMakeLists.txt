# Built as a user's program is: against the public headers and the shared library alone.
mxflow_sources(sources .)
set(program ${CMAKE_CURRENT_BINARY_DIR}/models.dfp)
add_custom_command(OUTPUT ${program} COMMAND mxcc ${CMAKE_CURRENT_SOURCE_DIR}/models.mxir -o ${program} > /dev/null 2>&1
                   DEPENDS mxcc models.mxir)
add_executable(api_test ${sources} ${program})
target_link_libraries(api_test PRIVATE mxflow::runtime mxflow_test_cache GTest::gtest_main)
set_target_properties(api_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(api_test PRIVATE PROGRAM_PATH="${program}")
add_test(NAME api_test COMMAND api_test --gtest_brief=1)
