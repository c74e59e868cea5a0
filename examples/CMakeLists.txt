# These build by themselves too, against an installed mxflow: cmake -S examples -B build-examples
cmake_minimum_required(VERSION 3.25)
project(mxflow_examples LANGUAGES C CXX)

if(NOT TARGET mxflow::runtime)
  find_package(mxflow REQUIRED)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE mxflow::compiler)

add_executable(classify_c classify.c)
target_link_libraries(classify_c PRIVATE mxflow::runtime)

add_executable(multi_stream multi_stream.cpp)
target_link_libraries(multi_stream PRIVATE mxflow::runtime)

find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
add_executable(label_picture label_picture.cpp)
target_link_libraries(label_picture PRIVATE mxflow::runtime nlohmann_json::nlohmann_json PkgConfig::stb)

# It is only compiled here, since it links to the user's ONNX Runtime.
if(ONNXRUNTIME_INCLUDE_DIR)
  add_library(classify_onnxruntime OBJECT classify_onnxruntime.c)
  target_include_directories(classify_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
endif()
