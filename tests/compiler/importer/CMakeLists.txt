mxflow_linux_only(external_data_test.cpp)  # It makes symbolic links.
mxflow_test(importer_test . operators)
target_link_libraries(importer_test PRIVATE mxflow_test_onnx)
target_compile_definitions(importer_test PRIVATE ONNX_TEST_DATA="${ONNX_TEST_DATA}" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
