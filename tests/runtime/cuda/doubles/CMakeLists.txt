# Doubles of NVIDIA's driver and libraries, under the real ones' names in build/tests/cuda-doubles/.
set(CMAKE_CXX_VISIBILITY_PRESET default)
add_custom_target(cuda_doubles)

# The double of libNAME.so.VERSION, from the sources in a folder.
function(mxflow_cuda_double name version folder)
  mxflow_sources(sources ${folder})
  if(NOT sources)
    return()
  endif()
  set(target ${name}_double)
  add_library(${target} SHARED ${sources})
  add_dependencies(cuda_doubles ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version} INSTALL_RPATH $ORIGIN
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda-doubles)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${MXFLOW_CUDA_TOOLKIT}/include)
  target_compile_options(${target} PRIVATE -O1)
  # Queued work and signal handlers outlast a dlclose.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  if(NOT name STREQUAL cuda)
    target_link_libraries(${target} PRIVATE cuda_double)
  endif()
endfunction()

mxflow_cuda_double(cuda 1 driver)
mxflow_cuda_double(nvrtc 13 nvrtc)
mxflow_cuda_double(cublasLt 13 cublas_lt)
mxflow_cuda_double(cudnn 9 cudnn)

# A hash of all that compiled kernels depend on goes into the device's name, which caches of them go by.
set(format ${CMAKE_CXX_COMPILER_ID}${CMAKE_CXX_COMPILER_VERSION})
foreach(file image.h kernel.h nvrtc/blocks.h nvrtc/builtins.h nvrtc/nvrtc.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/${file} hash)
  string(MD5 format ${format}${hash})
endforeach()
string(SUBSTRING ${format} 0 8 format)
target_compile_definitions(cuda_double PRIVATE KERNEL_FORMAT="${format}")
target_link_libraries(cuda_double PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(nvrtc_double PRIVATE HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                           BUILTINS="${CMAKE_CURRENT_SOURCE_DIR}/nvrtc/builtins.h")
