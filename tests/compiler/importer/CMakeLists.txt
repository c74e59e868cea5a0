mxflow_test(importer_test . operators)
target_link_libraries(importer_test PRIVATE onnx_proto)
target_compile_definitions(importer_test PRIVATE ONNX_TEST_DATA="${ONNX_TEST_DATA}")
