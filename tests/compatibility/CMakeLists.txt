mxflow_test(compatibility_test .)
target_link_libraries(compatibility_test PRIVATE mxflow_inputs)
target_compile_definitions(compatibility_test PRIVATE VERSIONS="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(compatibility_test mxflow_virtual_driver)

file(GLOB schemas CONFIGURE_DEPENDS */dfp.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema PARENT_PATH folder)
  cmake_path(GET folder FILENAME version)
  add_test(NAME schema_conforms_to_${version} COMMAND ${FLATC} --conform ${schema} ${PROJECT_SOURCE_DIR}/dfp-format/dfp/dfp.fbs)
endforeach()

foreach(library runtime compiler_shared virtual_driver)
  string(REPLACE _shared "" name ${library})
  add_test(NAME symbols_of_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols_test.sh $<TARGET_FILE:mxflow_${library}>
                                           ${CMAKE_CURRENT_SOURCE_DIR}/${name}_symbols.txt)
endforeach()
