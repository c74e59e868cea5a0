mxflow_test(reference_test .)
target_link_libraries(reference_test PRIVATE mxflow_test_heap)
