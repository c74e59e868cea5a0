mxflow_sources(sources .)
add_library(mxflow_provider MODULE ${sources})
target_include_directories(mxflow_provider SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(mxflow_provider PRIVATE mxflow_compiler llvm_support onnx_proto PkgConfig::xxhash)
mxflow_export_only(mxflow_provider exports.map)
# Protocol Buffers cannot register ONNX's messages twice, so the library must survive a dlclose.
target_link_options(mxflow_provider PRIVATE LINKER:-z,nodelete)
