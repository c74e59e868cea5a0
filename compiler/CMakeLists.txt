mxflow_sources(sources importer importer/operators passes task ir+precision+mapper+.)
# The project's own tools and tests link this one.
add_library(mxflow_compiler STATIC ${sources})
target_include_directories(mxflow_compiler PUBLIC include)
target_link_libraries(mxflow_compiler PUBLIC mxflow_runtime_static PRIVATE llvm_support onnx_proto)

add_library(mxflow_compiler_shared SHARED $<TARGET_OBJECTS:mxflow_compiler>)
set_target_properties(mxflow_compiler_shared PROPERTIES OUTPUT_NAME mxflow_compiler)
target_link_libraries(mxflow_compiler_shared PRIVATE $<BUILD_INTERFACE:mxflow_runtime_static>
                      $<BUILD_INTERFACE:llvm_support> $<BUILD_INTERFACE:onnx_proto> INTERFACE mxflow_runtime)
mxflow_export_only(mxflow_compiler_shared exports.map)
mxflow_publish(mxflow_compiler_shared compiler compiler)
