cmake_minimum_required(VERSION 3.25)
project(mxflow VERSION 0.1.0 LANGUAGES C CXX)

option(MXFLOW_BUILD_TESTS "Build the tests and the kernel benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(MXFLOW_WERROR "Treat compiler warnings as errors" OFF)
set(MXFLOW_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(cmake/BuildSettings.cmake)
include(third_party/Dependencies.cmake)

add_subdirectory(dfp-format)
add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(tools)

if(MXFLOW_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
