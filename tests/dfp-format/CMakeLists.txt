mxflow_test(dfp_format_test .+graph+ops)
target_link_options(dfp_format_test PRIVATE LINKER:--wrap=fsync)
