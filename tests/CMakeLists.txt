# Tests are compiled without optimisation, which halves the time that they take to build.
add_compile_options(-O0)

mxflow_sources(sources support)
add_library(mxflow_test_support STATIC ${sources})
target_link_libraries(mxflow_test_support PUBLIC mxflow_compiler llvm_support GTest::gtest)

# CTest runs a test program as one test, to keep start-up costs down.
function(mxflow_add_test name)
  target_link_libraries(${name} PRIVATE mxflow_test_support GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# A test program from every .cpp file in the given folders.
function(mxflow_test name)
  mxflow_sources(sources ${ARGN})
  add_executable(${name} ${sources})
  mxflow_add_test(${name})
endfunction()

add_subdirectory(dfp-format)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(tools)
add_subdirectory(bindings)
add_subdirectory(fuzz)
add_subdirectory(robustness)
add_subdirectory(compatibility)

if(NOT MXFLOW_SANITIZE)
  add_test(NAME installation COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installation_test.sh ${PROJECT_BINARY_DIR})
endif()
