mxflow_test(reference_test .)
