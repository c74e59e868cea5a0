# Tests are compiled without optimisation, which halves the time that they take to build.
add_compile_options(-O0)

string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
add_library(mxflow_test_system STATIC support/system/${system}.cpp)
target_include_directories(mxflow_test_system PUBLIC ${PROJECT_SOURCE_DIR})

mxflow_sources(sources support)
add_library(mxflow_test_support STATIC ${sources})
target_link_libraries(mxflow_test_support PUBLIC mxflow_compiler mxflow_test_system llvm_support GTest::gtest)
target_compile_definitions(mxflow_test_support PRIVATE FILECHECK="${FILECHECK}")

add_library(mxflow_test_onnx STATIC support/onnx/onnx_model.cpp)
target_link_libraries(mxflow_test_onnx PUBLIC mxflow_test_support onnx_proto)

add_library(mxflow_test_cache OBJECT support/cache/own_cache.cpp)
target_link_libraries(mxflow_test_cache PUBLIC mxflow_test_system)

add_library(mxflow_test_heap OBJECT support/heap/allocations.cpp)
target_include_directories(mxflow_test_heap PRIVATE ${PROJECT_SOURCE_DIR})
if(MXFLOW_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Only the sanitizer's shared library lets a program replace `operator new`.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.tsan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET library PARENT_PATH folder)
  target_link_options(mxflow_test_heap INTERFACE -shared-libsan LINKER:-rpath,${folder})
endif()

# CTest runs a test program as one test, to keep start-up costs down.
function(mxflow_add_test name)
  target_link_libraries(${name} PRIVATE mxflow_test_support mxflow_test_cache GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# A test program from every .cpp file in the given folders.
function(mxflow_test name)
  mxflow_sources(sources ${ARGN})
  add_executable(${name} ${sources})
  mxflow_add_test(${name})
endfunction()

# Leaves these files out on other systems.
function(mxflow_linux_only)
  if(NOT LINUX)
    set_property(SOURCE ${ARGN} PROPERTY HEADER_FILE_ONLY ON)
  endif()
endfunction()

add_subdirectory(dfp-format)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(compatibility)
if(NOT LINUX)
  return()
endif()

add_subdirectory(tools)
add_subdirectory(bindings)
add_subdirectory(fuzz)
add_subdirectory(robustness)
add_test(NAME rooms COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rooms_test.sh)
add_test(NAME platform COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/platform_test.sh)

if(NOT MXFLOW_SANITIZE)
  add_test(NAME installation COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installation_test.sh ${PROJECT_BINARY_DIR})
endif()
