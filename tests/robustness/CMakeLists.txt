mxflow_test(robustness_test .)
target_sources(robustness_test PRIVATE ../compiler/importer/onnx_model.cpp)
target_link_libraries(robustness_test PRIVATE onnx_proto)
target_link_options(robustness_test PRIVATE LINKER:--wrap=posix_memalign)
