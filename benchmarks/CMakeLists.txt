add_executable(mxflow_kernel_benchmark kernels.cpp)
target_link_libraries(mxflow_kernel_benchmark PRIVATE mxflow_compiler llvm_support benchmark::benchmark)
# Only shows that every case still runs.
add_test(NAME kernel_benchmark_runs COMMAND mxflow_kernel_benchmark --benchmark_min_time=0.001)

add_executable(mxflow_bandwidth bandwidth.cpp)
target_link_libraries(mxflow_bandwidth PRIVATE mxflow_compiler llvm_support)

add_executable(mxflow_fit_timing fit_timing.cpp)
target_link_libraries(mxflow_fit_timing PRIVATE mxflow_compiler)

add_executable(mxflow_opencl_gemm opencl_gemm.cpp)
target_link_libraries(mxflow_opencl_gemm PRIVATE mxflow_runtime_static PkgConfig::clblast)

add_executable(mxflow_soak soak.cpp)
target_link_libraries(mxflow_soak PRIVATE mxflow_compiler llvm_support)

add_executable(mxflow_scaling scaling.cpp)
target_link_libraries(mxflow_scaling PRIVATE mxflow_compiler llvm_support)

add_executable(mxflow_reshape reshape.cpp)
target_link_libraries(mxflow_reshape PRIVATE mxflow_runtime_static)

add_executable(mxflow_jobs jobs.cpp)
target_link_libraries(mxflow_jobs PRIVATE mxflow_runtime_static)

if(TARGET mxflow_provider)
  add_executable(mxflow_provider_benchmark provider.c)
  target_include_directories(mxflow_provider_benchmark SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(mxflow_provider_benchmark PRIVATE mxflow_runtime ${CMAKE_DL_LIBS})
endif()
