mxflow_test(tools_test .)
target_link_libraries(tools_test PRIVATE mxflow_runner onnx_proto nlohmann_json::nlohmann_json PkgConfig::minizip)
# The test finds the programs from its own place, since a path in its flags would keep ccache from sharing it.
add_dependencies(tools_test mxcc mxrun mxinspect make-mobilenet mxflow_virtual_driver mock_driver)

add_test(NAME tools_linkage COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/linkage_test.sh $<TARGET_FILE:mxcc>
                                    $<TARGET_FILE:mxrun> $<TARGET_FILE:mxflow_runtime>)
if(TARGET cuda_doubles)
  target_compile_definitions(tools_test PRIVATE HAS_CUDA_DOUBLES)
  add_dependencies(tools_test cuda_doubles)
endif()
