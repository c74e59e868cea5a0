mxflow_sources(sources .)
add_library(mxflow_memryx SHARED ${sources})
add_library(mxflow::memryx ALIAS mxflow_memryx)
set_target_properties(mxflow_memryx PROPERTIES EXPORT_NAME memryx VERSION ${PROJECT_VERSION} SOVERSION 1)
target_compile_features(mxflow_memryx INTERFACE cxx_std_17)
# The headers have the SDK's paths, so they lie in a folder that no compiler searches unless it is told to.
target_include_directories(mxflow_memryx PRIVATE ${PROJECT_SOURCE_DIR}
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/mxflow-memryx>)
target_link_libraries(mxflow_memryx PRIVATE mxflow_compiler_shared Threads::Threads)
mxflow_export_only(mxflow_memryx exports.map)
