mxflow_test(importer_test . operators)
target_link_libraries(importer_test PRIVATE onnx_proto)
target_compile_definitions(importer_test PRIVATE ONNX_TEST_DATA="${ONNX_TEST_DATA}")
set_property(SOURCE conformance_test.cpp operator_table_test.cpp
             PROPERTY COMPILE_DEFINITIONS SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
