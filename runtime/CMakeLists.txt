mxflow_sources(sources . engine devices devices/reference devices/cpu devices/cpu/kernels)
add_library(mxflow_runtime_objects OBJECT ${sources})
target_include_directories(mxflow_runtime_objects PUBLIC include)
target_link_libraries(mxflow_runtime_objects PUBLIC mxflow_dfp PkgConfig::hwy Threads::Threads PRIVATE PkgConfig::xxhash)

# For the project's own tools and tests, which also use what is not exported.
add_library(mxflow_runtime_static STATIC)
target_link_libraries(mxflow_runtime_static PUBLIC mxflow_runtime_objects mxflow_dfp)

add_library(mxflow_runtime SHARED)
add_library(mxflow::runtime ALIAS mxflow_runtime)
target_include_directories(mxflow_runtime PUBLIC include ${PROJECT_SOURCE_DIR}/dfp-format/include)
target_link_libraries(mxflow_runtime PRIVATE mxflow_runtime_objects mxflow_dfp)
# Clang leaves a sanitizer's symbols for the program to supply.
if(NOT MXFLOW_SANITIZE)
  target_link_options(mxflow_runtime PRIVATE LINKER:--no-undefined)
endif()
