mxflow_test(dfp_format_test . ops)
