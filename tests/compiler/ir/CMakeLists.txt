mxflow_test(ir_test .)
