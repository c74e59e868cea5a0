set(cpu devices/cpu)
mxflow_sources(sources engine/threads+engine/plan+engine/run devices/reference
               ${cpu}/platform+${cpu}/weights+${cpu}/gemm+${cpu}/formats+${cpu} ${cpu}/conv+${cpu}/bottleneck ${cpu}/ops+${cpu}/rows
               ${cpu}/attention+${cpu}/trees devices/gpu+devices/gpu/opencl devices+devices/passes devices/mxa+api+c-api)
# Each of these includes itself once for each instruction set, so they cannot join a batch.
file(GLOB microkernels CONFIGURE_DEPENDS devices/cpu/microkernels/*.cpp)
set(gpu ${CMAKE_CURRENT_SOURCE_DIR}/devices/gpu)
file(GLOB kernel_files CONFIGURE_DEPENDS ${gpu}/kernels/*)
add_custom_command(OUTPUT kernel_sources.cpp DEPENDS ${kernel_files} ${gpu}/embed_kernels.cmake
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${gpu}/kernels -DOUTPUT=kernel_sources.cpp
                           -P ${gpu}/embed_kernels.cmake VERBATIM)
add_library(mxflow_runtime_objects OBJECT ${sources} ${microkernels} kernel_sources.cpp)
target_include_directories(mxflow_runtime_objects PUBLIC include)
target_include_directories(mxflow_runtime_objects SYSTEM PUBLIC ${OPENCL_INCLUDE_DIR})
target_link_libraries(mxflow_runtime_objects PUBLIC mxflow_dfp PkgConfig::hwy Threads::Threads ${CMAKE_DL_LIBS}
                      PRIVATE PkgConfig::xxhash)
set(MXFLOW_STATIC_DEPENDENCIES -lfmt -lxxhash ${MXFLOW_SYSTEM_LIBRARIES} -pthread -lstdc++ -lm)
set_property(SOURCE devices/reference/characters.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE devices/reference/characters.cpp PROPERTY COMPILE_DEFINITIONS
             MXFLOW_WITH_UNICODE=$<BOOL:${MXFLOW_WITH_UNICODE}>)
if(MXFLOW_WITH_UNICODE)
  target_link_libraries(mxflow_runtime_objects PUBLIC ${unicode_LINK_LIBRARIES})
  set_property(SOURCE devices/reference/characters.cpp PROPERTY COMPILE_OPTIONS ${unicode_CFLAGS})
  list(PREPEND MXFLOW_STATIC_DEPENDENCIES ${unicode_LDFLAGS})
endif()

# The project's own tools and tests link this one, as they also use what is not exported.
add_library(mxflow_runtime_static STATIC $<TARGET_OBJECTS:mxflow_runtime_objects> $<TARGET_OBJECTS:mxflow_dfp>)
set_target_properties(mxflow_runtime_static PROPERTIES OUTPUT_NAME mxflow_runtime)
set(MXFLOW_STATIC_DEPENDENCIES ${MXFLOW_STATIC_DEPENDENCIES} PARENT_SCOPE)
target_link_libraries(mxflow_runtime_static INTERFACE $<BUILD_INTERFACE:mxflow_runtime_objects>
                                                      "$<INSTALL_INTERFACE:${MXFLOW_STATIC_DEPENDENCIES}>")
mxflow_publish(mxflow_runtime_static runtime_static runtime dfp-format)

add_library(mxflow_runtime SHARED)
target_link_libraries(mxflow_runtime PRIVATE $<BUILD_INTERFACE:mxflow_runtime_objects> $<BUILD_INTERFACE:mxflow_dfp>)
mxflow_export_only(mxflow_runtime exports.map)
mxflow_publish(mxflow_runtime runtime runtime dfp-format)

# What `--device sim` loads.
mxflow_sources(sources virtual-driver)
add_library(mxflow_virtual_driver MODULE ${sources})
target_link_libraries(mxflow_virtual_driver PRIVATE mxflow_runtime_static)
mxflow_export_only(mxflow_virtual_driver virtual-driver/exports.map)
add_dependencies(mxflow_runtime mxflow_virtual_driver)

# What `--device cuda` loads. It declares what it calls, so it needs nothing of NVIDIA's to be built.
if(MXFLOW_BUILD_CUDA)
  mxflow_sources(sources devices/gpu/cuda)
  set(base ${PROJECT_SOURCE_DIR}/dfp-format/base)
  set(linux ${PROJECT_SOURCE_DIR}/dfp-format/platform/linux)
  add_library(mxflow_cuda_objects OBJECT ${sources})
  target_include_directories(mxflow_cuda_objects PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/dfp-format/include)
  target_link_libraries(mxflow_cuda_objects PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
  add_library(mxflow_cuda MODULE ${base}/fail.cpp ${base}/installation.cpp ${linux}/libraries.cpp ${linux}/process.cpp)
  target_link_libraries(mxflow_cuda PRIVATE mxflow_cuda_objects)
  mxflow_export_only(mxflow_cuda devices/gpu/cuda/exports.map)
  add_dependencies(mxflow_runtime mxflow_cuda)
endif()
